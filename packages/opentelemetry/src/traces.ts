import {
  type Context,
  context,
  propagation,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TextMapGetter,
  trace,
} from '@opentelemetry/api';
import { setTracer, type TracedCall } from 'postloop';
import { SCOPE } from './scope.js';

/** The options of `traceCalls`. */
export interface TraceOptions {
  /** Runs before postloop ends a worker or a node. By default it shuts the global tracer provider down. */
  readonly shutdown?: () => Promise<unknown>;
}

/** A carrier comes from a peer, whose tracer may be another kind. Propagators expect text. */
const TEXT_FIELDS: TextMapGetter<object> = { keys: Object.keys, get: textField };

/**
 * Traces the calls that this thread makes and handles, through the global provider and propagator. Call it in the
 * module that sets the SDK up, and list that module in the env's `preload`.
 */
export function traceCalls({ shutdown = shutDownProvider }: TraceOptions = {}): void {
  setTracer({
    outgoing(call) {
      const parent = context.active();
      const span = startSpan(call, call.kind === 'send' ? SpanKind.PRODUCER : SpanKind.CLIENT, parent);
      const carrier = {};
      propagation.inject(trace.setSpan(parent, span), carrier);
      return { carrier, end: (failure) => endSpan(span, failure) };
    },
    incoming(call, carrier) {
      const parent = propagation.extract(ROOT_CONTEXT, Object(carrier), TEXT_FIELDS);
      const span = startSpan(call, call.kind === 'send' ? SpanKind.CONSUMER : SpanKind.SERVER, parent);
      const active = trace.setSpan(parent, span);
      return { run: (work) => context.with(active, work), end: (failure) => endSpan(span, failure) };
    },
    close: shutdown,
  });
}

/** Endpoints' names are unbounded, so they stay out of the span's own. */
function startSpan({ kind: call, endpoint, method }: TracedCall, kind: SpanKind, parent: Context): Span {
  const attributes = {
    'rpc.system.name': 'postloop',
    ...(method && { 'rpc.method': method }),
    'postloop.call': call,
    'postloop.endpoint': endpoint,
  };
  return trace.getTracer(SCOPE).startSpan(method ? `${call} ${method}` : call, { kind, attributes }, parent);
}

function endSpan(span: Span, failure: { readonly error: unknown } | undefined): void {
  if (failure && span.isRecording()) {
    // Anything can be thrown, and an error from another realm is no instance of this one's class.
    const { error } = failure;
    const name = textField(error, 'name');
    const message = textField(error, 'message') ?? (error === Object(error) ? '' : String(error));
    span.setAttribute('error.type', textField(error, 'code') ?? name ?? '_OTHER');
    span.recordException({ name, message, stack: textField(error, 'stack') });
    span.setStatus({ code: SpanStatusCode.ERROR, message });
  }
  span.end();
}

function textField(owner: unknown, key: string): string | undefined {
  const value: unknown = Object(owner)[key];
  return typeof value === 'string' ? value : undefined;
}

/** Unlike a flush, a shutdown also waits for the batches that the exporter has under way. */
async function shutDownProvider(): Promise<void> {
  const provider = trace.getTracerProvider() as ProxyTracerProvider;
  await (provider.getDelegate() as { shutdown?(): Promise<void> }).shutdown?.();
}
