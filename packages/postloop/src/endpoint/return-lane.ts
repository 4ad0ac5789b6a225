import { NO_PAYLOAD, type Payload } from '../codec/payload.js';
import type { RpcAddress } from '../rpc-address.js';
import { addressOf } from '../wire/endpoint-id.js';
import { Flag, Kind } from '../wire/envelope.js';
import type { Opening } from '../wire/notes.js';
import { FIND, type Handler } from './endpoint.js';
import type { Host } from './host.js';
import type { Inbox } from './inbox.js';
import type { Letter } from './letter.js';

/** Credit rides on replies. Without one it is sent at this amount, or else by the host's timer. */
const CREDIT_STEP = 256 * 1024;

/** The endpoint's end of a lane: the way back for answers and credit. */
export class ReturnLane {
  /** The calls that an `Abort` or a `Pull` may be about. */
  calls: Map<number, Letter> | undefined;
  isOpen = true;
  /** Whether the host's timer has this lane on its list. */
  isInDebt = false;
  readonly maxMessageSize: number;
  private readonly sender: string | undefined;
  private readonly creditStep: number;
  private owed = 0;
  private method = '';
  private handler: Handler | string = '';

  constructor(
    readonly host: Host,
    private readonly id: number,
    readonly inbox: Inbox,
    opening: Opening,
  ) {
    this.sender = opening.sender;
    this.maxMessageSize = opening.maxMessageSize;
    this.creditStep = Math.min(opening.maxQueuedBytes / 8, CREDIT_STEP);
  }

  /** A lane mostly brings one kind of message after another of the same. */
  handlerFor(method: string): Handler | string {
    if (method !== this.method || typeof this.handler === 'string') this.handler = this.inbox.endpoint[FIND](method);
    this.method = method;
    return this.handler;
  }

  get senderAddress(): RpcAddress | undefined {
    return addressOf({ address: this.sender });
  }

  /** Sends an envelope up the lane, with all the credit that is owed and `credit` more. */
  answer(kind: Kind, id: number, credit: number, payload: Payload, method = '', flags = Flag.None): void {
    const amount = this.owed + credit;
    this.owed = 0;
    if (this.isOpen) this.host.caller.outbox.post(kind, this.id, id, amount, payload, method, flags);
  }

  owe(credit: number): void {
    this.owed += credit;
    if (this.owed >= this.creditStep) this.pay();
    else if (!this.isInDebt) this.host.payLater(this);
  }

  pay(): void {
    if (this.owed > 0) this.answer(Kind.Credit, 0, 0, NO_PAYLOAD);
  }

  /** Nobody waits for an answer any more. What was already received still runs. */
  close(): void {
    this.isOpen = false;
    for (const letter of this.calls?.values() ?? []) letter.abandon();
  }
}
