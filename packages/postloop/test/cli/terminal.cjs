// Makes the command's pipes pass for a terminal of 60 by 14 cells, which SIGUSR2 shrinks to 40 by 6.
Object.assign(process.stdout, { isTTY: true, columns: 60, rows: 14 });
Object.assign(process.stdin, { isTTY: true, setRawMode: (isRaw) => process.stderr.write(`raw ${isRaw}\n`) });
process.on('SIGUSR2', () => Object.assign(process.stdout, { columns: 40, rows: 6 }).emit('resize'));
