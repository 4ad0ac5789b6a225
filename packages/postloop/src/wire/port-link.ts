import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { NO_ATTACHMENTS } from '../codec/codec.js';
import type { Batch } from './envelope.js';
import type { Link, Receiver } from './link.js';

type PortMessage = ArrayBuffer | ArrayBuffer[] | { aside: unknown };

/** A link between two threads. It also carries asides, which are not envelopes, in order with the batches. */
export class PortLink<Aside> implements Link {
  constructor(
    private readonly port: MessagePort,
    private readonly receive: Receiver,
    private readonly receiveAside: (aside: Aside) => void,
  ) {
    port.on('message', (message: PortMessage) => this.deliver(message));
  }

  write({ bytes, attachments }: Batch): void {
    // A view would take its whole backing buffer along.
    const buffers = [new Uint8Array(bytes).buffer, ...attachments];
    this.port.postMessage(attachments.length === 0 ? buffers[0] : buffers, buffers);
  }

  writeAside(aside: Aside): void {
    this.port.postMessage({ aside });
  }

  /** Delivers all that the other thread wrote, even if it is dead by now, and nothing after that. */
  close(): void {
    for (let next; (next = receiveMessageOnPort(this.port));) this.deliver(next.message as PortMessage);
    this.port.removeAllListeners('message').close();
  }

  private deliver(message: PortMessage): void {
    if (Array.isArray(message)) this.receive({ bytes: Buffer.from(message[0]!), attachments: message.slice(1) });
    else if ('aside' in message) this.receiveAside(message.aside as Aside);
    else this.receive({ bytes: Buffer.from(message), attachments: NO_ATTACHMENTS });
  }
}
