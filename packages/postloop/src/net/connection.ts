import type { Socket } from 'node:net';
import { clearInterval, clearTimeout, setImmediate, setInterval } from 'node:timers';
import type { TLSSocket } from 'node:tls';
import { encode } from '../codec/codec.js';
import { RpcAddress } from '../rpc-address.js';
import { RpcError } from '../rpc-error.js';
import { now, startTimer } from '../time/clock.js';
import { addressOf, isSite, type Site } from '../wire/endpoint-id.js';
import { type Batch, Envelope, Kind } from '../wire/envelope.js';
import { FrameParser } from '../wire/frame-parser.js';
import type { Link } from '../wire/link.js';
import { type Fault, faultOf } from '../wire/notes.js';
import { Outbox } from '../wire/outbox.js';
import { decodeNote } from '../wire/parcel.js';

const PROTOCOL = 'postloop';
const VERSION = 1;
/** How long a socket whose last bytes are written waits for the other end to close, in ms. */
const LINGER = 1000;

/** What each end says of itself first. */
export interface Hello {
  /** Random, and never the same for two envs. */
  readonly envId: string;
  readonly site: Site;
  readonly heartbeatInterval: number;
}

export interface Timeouts {
  readonly handshakeTimeout: number;
  readonly heartbeatTimeout: number;
}

export interface ConnectionEvents {
  hello(connection: Connection, hello: Hello): void;
  /** The other end has made this the one connection on which it writes. */
  resume(connection: Connection): void;
  batch(connection: Connection, batch: Batch): void;
  /** Called once. There is no error if the other end closed in good order, or this one did. */
  closed(connection: Connection, error?: Error): void;
}

/** A link over a socket: the handshake, framing and heartbeats. */
export class Connection implements Link {
  state: 'greeting' | 'greeted' | 'resumed' | 'closed' = 'greeting';
  hello: Hello | undefined;
  readonly outbox = new Outbox(this);
  readonly closed: Promise<void>;
  private readonly parser = new FrameParser((batch) => this.receive(batch));
  private readonly isTcp: boolean;
  private readonly handshakeTimer: NodeJS.Timeout;
  private heartbeat: NodeJS.Timeout | undefined;
  private silentBeats = 0;
  private showedCertificate = false;

  constructor(
    readonly socket: Socket,
    readonly isOutbound: boolean,
    private readonly own: Hello,
    private readonly timeouts: Timeouts,
    private readonly events: ConnectionEvents,
  ) {
    const { handshakeTimeout } = timeouts;
    this.isTcp = 'encrypted' in socket;
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    const late = (): Error => new Error(`no handshake within handshakeTimeout (${handshakeTimeout} ms)`);
    this.handshakeTimer = startTimer(handshakeTimeout, () => this.destroy(late()));
    socket.on('data', (chunk: Buffer) => this.read(chunk));
    socket.on('error', (error) => this.destroy(error));
    socket.on('end', () => this.destroy());
    socket.on('close', () => this.destroy());
    if (isOutbound) socket.once(this.isTcp ? 'secureConnect' : 'connect', () => this.greet());
  }

  /** Where the other env listens, or else where its socket comes from. */
  get address(): string {
    const { remoteAddress, remotePort } = this.socket;
    const { site, envId } = this.hello!;
    return (
      site.address ?? String(remoteAddress ? new RpcAddress(remoteAddress, remotePort!) : new RpcAddress(envId, 0))
    );
  }

  write(batch: Batch): void {
    const { socket } = this;
    if (!socket.writable) return;
    if (this.isTcp) shiftDeadlines(batch, -now());
    if (batch.attachments.length === 0) return void socket.write(batch.bytes);
    socket.cork();
    socket.write(batch.bytes);
    for (const attachment of batch.attachments) socket.write(new Uint8Array(attachment));
    socket.uncork();
  }

  /** Ends the handshake. From here on only what is still to be written keeps the process alive. */
  establish(): void {
    clearTimeout(this.handshakeTimer);
    this.socket.unref();
    if (!this.isTcp || this.heartbeat) return;
    const interval = Math.max(Math.min(this.own.heartbeatInterval, this.hello!.heartbeatInterval, 2 ** 30), 1);
    this.heartbeat = setInterval(() => setImmediate(() => this.beat(interval)), interval).unref();
  }

  /** Writes what is left and closes. To destroy a socket with unread input could lose the other end's as well. */
  end(): Promise<void> {
    this.outbox.flush();
    this.socket.ref().end(() => {
      const timer = startTimer(LINGER, () => this.destroy());
      void this.closed.then(() => clearTimeout(timer));
    });
    return this.closed;
  }

  destroy(error?: Error): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    clearTimeout(this.handshakeTimer);
    clearInterval(this.heartbeat);
    this.socket.destroy();
    this.events.closed(this, error);
  }

  /** Why a dial ended with `error`, before any session began. */
  dialFault(address: string, error: NodeJS.ErrnoException = new Error('it closed the connection')): Fault {
    // The system's error codes have no underscore, and those of TLS do. A server that turns a certificate down
    // just hangs up, after what looks like a good handshake.
    const hungUp = error.code === undefined ? this.socket.readableEnded : /^(ECONNRESET|EPIPE)$/.test(error.code);
    const isAuth =
      this.isTcp && !this.hello && (/^(?!RPC_|EAI_).*_/.test(error.code ?? '') || (hungUp && this.showedCertificate));
    if (!isAuth) return faultOf(error, 'RPC_CONNECTION', `cannot connect to ${address}`);
    return faultOf(
      error,
      'RPC_AUTH',
      `TLS with ${address} failed. Both envs need the same secret, or matching tls options`,
    );
  }

  /** Silence is counted in this process's own beats, after reading, so that a pause here is not taken for one there. */
  private beat(interval: number): void {
    const timeout = this.timeouts.heartbeatTimeout;
    if (this.silentBeats++ * interval < timeout) this.outbox.post(Kind.Beat, 0);
    else this.destroy(new Error(`nothing was heard for heartbeatTimeout (${timeout} ms)`));
  }

  private greet(): void {
    this.showedCertificate = this.isTcp && 'raw' in ((this.socket as TLSSocket).getCertificate() ?? {});
    this.outbox.post(Kind.Hello, 0, VERSION, 0, encode(this.own), PROTOCOL);
    this.outbox.flush();
  }

  private read(chunk: Buffer): void {
    this.silentBeats = 0;
    try {
      this.parser.push(chunk);
    } catch (error) {
      this.destroy(error as Error);
    }
  }

  private receive(batch: Batch): void {
    while (this.state === 'greeting' || this.state === 'greeted') {
      const envelope = new Envelope(batch);
      if (!envelope.next()) return;
      this.shakeHands(envelope);
      batch = { ...batch, bytes: batch.bytes.subarray(envelope.end) };
    }
    if (this.state === 'closed') return;
    if (this.isTcp) shiftDeadlines(batch, now());
    this.events.batch(this, batch);
  }

  private shakeHands(envelope: Envelope): void {
    if (this.state === 'greeting') this.receiveHello(envelope);
    else if (envelope.kind === Kind.Resume) {
      this.state = 'resumed';
      this.establish();
      this.events.resume(this);
    } else if (envelope.kind !== Kind.Beat) throw new Error('Broken frame: a message came before the handshake ended');
  }

  private receiveHello(envelope: Envelope): void {
    if (envelope.kind !== Kind.Hello || envelope.method !== PROTOCOL) throw new Error('the other end is not postloop');
    // Answering before the check lets both ends say which versions met.
    if (!this.isOutbound) this.greet();
    if (envelope.id !== VERSION) {
      throw new RpcError(
        'RPC_CONNECTION',
        `it speaks protocol version ${envelope.id}, and this env version ${VERSION}`,
      );
    }
    const hello = decodeNote<Hello>(envelope);
    if (typeof hello.envId !== 'string' || !isSite(hello.site) || !(hello.heartbeatInterval > 0)) {
      throw new Error('Broken frame: the greeting is malformed');
    }
    addressOf(hello.site);
    this.hello = hello;
    this.state = 'greeted';
    this.parser.allow(this.own.site.maxMessageSize);
    this.events.hello(this, hello);
  }
}

/** Machines share no clock, so a deadline crosses TCP as the time that remains. */
function shiftDeadlines(batch: Batch, by: number): void {
  const envelope = new Envelope(batch);
  while (envelope.next()) if (envelope.kind === Kind.Ask || envelope.kind === Kind.Stream) envelope.amount += by;
}
