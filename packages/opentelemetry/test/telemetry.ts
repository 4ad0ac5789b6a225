import { appendFileSync } from 'node:fs';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { traceCalls } from '../dist/index.js';

export const output = { file: process.env.SPANS_FILE };

let exporting: Promise<unknown> = Promise.resolve();

/** Takes its time, as one that talks to a collector does. */
const exporter = {
  export(spans, done) {
    const lines = spans.map((span) => {
      const { name, kind, status, attributes, events } = span;
      const ids = { ...span.spanContext(), parentId: span.parentSpanContext?.spanId };
      return `${JSON.stringify({ name, kind, status, attributes, events, ...ids })}\n`;
    });
    const written = new Promise((resolve) => setTimeout(resolve, 20)).then(() => {
      appendFileSync(output.file!, lines.join(''));
      done({ code: 0 });
    });
    exporting = Promise.all([exporting, written]);
  },
  shutdown: async () => void (await exporting),
};

export const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 600_000 })],
});
provider.register();
traceCalls();
