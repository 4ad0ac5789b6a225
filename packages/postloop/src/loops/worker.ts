import type { Writable } from 'node:stream';
import { inspect } from 'node:util';
import type { ErrorReport } from '../endpoint/host.js';
import { Signpost } from '../endpoint/signpost.js';
import { markHosted } from '../loader/nesting.js';
import { Control } from '../station/control.js';
import { withoutClass } from '../station/spawn-request.js';
import { type Home, Station, type StationApi, type StationSettings } from '../station/station.js';
import { closeTracer } from '../tracing.js';
import { Outbox } from '../wire/outbox.js';
import { type PortEnd, PortLink } from '../wire/port-link.js';

export interface WorkerTask extends PortEnd {
  readonly settings: StationSettings;
  readonly signpost: SharedArrayBuffer;
}

export type WorkerApi = StationApi & { closeTracer: typeof closeTracer };

/** What crosses a worker's port besides envelopes. */
export type Aside = { control: unknown } | { stream: 'stdout' | 'stderr'; chunk: Uint8Array };

/** The life of a worker thread: a station at the end of a port, until the thread is killed. */
export default function work({ settings, signpost, ...end }: WorkerTask): Promise<never> {
  markHosted();
  const link: PortLink<Aside> = new PortLink(
    end,
    (batch) => station.receive(batch),
    (aside) => 'control' in aside && control.receive(aside.control),
  );
  const home: Home = {
    spawn: (request, parent) => control.remote.spawn(withoutClass(request), parent),
    declare: (kind) => control.remote.declare(kind),
    retire: (name, term) => void control.remote.retire(name, term),
    shutdown: (timeout) => control.remote.shutdown(timeout),
    deadLetter: (letter) => void control.remote.deadLetter(letter),
    endpointError: (report: ErrorReport) => {
      // Anything can be thrown. What cannot cross is described.
      control.remote.endpointError(report).catch(() => home.endpointError({ ...report, error: inspect(report.error) }));
    },
  };
  const station = new Station(settings, link, home, new Signpost(signpost));
  const postControl = (message: unknown): void => {
    Outbox.flushAll();
    link.writeAside({ control: message });
  };
  const control: Control<Home> = new Control(
    Object.assign(station, { closeTracer }),
    postControl,
    station.caller.revive,
  );

  for (const stream of ['stdout', 'stderr'] as const) {
    writeThrough(process[stream], (chunk) => link.writeAside({ stream, chunk }));
  }
  process.on('unhandledRejection', (error) => home.endpointError({ error, isHandled: false }));
  process.on('exit', Outbox.flushAll);
  return new Promise(() => {});
}

/** Node holds a worker's output back until the worker hears that earlier output was taken, which a stuck one never does. */
function writeThrough(stream: Writable, write: (chunk: Uint8Array) => void): void {
  stream._writev = (chunks, done) => {
    for (const { chunk, encoding } of chunks) write(new Uint8Array(Buffer.from(chunk as string, encoding)));
    done();
  };
}
