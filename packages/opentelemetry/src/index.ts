export { type MetricsOptions, observeStats } from './metrics.js';
export { traceCalls, type TraceOptions } from './traces.js';
