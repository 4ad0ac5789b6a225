/** The instrumentation scope of every span and metric. */
export const SCOPE = '@postloop/opentelemetry';
