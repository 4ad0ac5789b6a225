const { mkdtempSync, realpathSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');

/** Gives a test run its own secret, caches and temporary files, and removes them when it ends. */
module.exports = () => {
  // A short name, since Unix sockets go below it.
  const sandbox = realpathSync(mkdtempSync(join(tmpdir(), 'pl-')));
  process.on('exit', () => rmSync(sandbox, { recursive: true, force: true, maxRetries: 3 }));
  process.on('SIGINT', () => process.exit(130));
  delete process.env.POSTLOOP_SECRET;
  Object.assign(process.env, {
    XDG_CONFIG_HOME: join(sandbox, 'config'),
    XDG_CACHE_HOME: join(sandbox, 'cache'),
    TMPDIR: sandbox,
    TEMP: sandbox,
  });
};
