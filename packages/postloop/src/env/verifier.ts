import { Actor } from '../endpoint/actor.js';
import type { EndpointId, Site } from '../wire/endpoint-id.js';
import type { EnvCore } from './core.js';
import type { Registration } from './registration.js';
import type { EnvStats } from './stats.js';

/** The endpoint through which others learn about this env: who is here, and what becomes of them. */
export class Verifier extends Actor {
  readonly #core: EnvCore;

  constructor(core: EnvCore) {
    super();
    this.#core = core;
  }

  lookUp(name: string): EndpointId | undefined {
    const registration = this.#core.supervisor.registrations.get(name);
    if (!registration || registration.phase.name === 'stopping') return undefined;
    return { site: this.#core.site, name, durable: registration.durable };
  }

  /** Answers once the endpoint has a life other than `seen`, or with nothing once it is gone for good. */
  nextLife(name: string, seen: unknown): string | undefined | Promise<string | undefined> {
    const { supervisor, directory, envId } = this.#core;
    // A resolver's names come and go, and end only with the env.
    if (directory.resolves(name)) return seen ? this.context.defer(this.#abandoned()) : envId;
    const registration = supervisor.registrations.get(name);
    if (!registration) return undefined;
    const life = this.#lifeOf(registration);
    const isNews = seen === undefined || (life !== seen && registration.phase.name === 'running');
    return isNews ? life : this.context.defer(this.#change(registration, seen));
  }

  clusterNodes(): readonly Site[] {
    return this.#core.clusterNodes();
  }

  stats(): Promise<EnvStats> {
    return this.context.defer(this.#core.stats());
  }

  #lifeOf({ life, phase }: Registration): string | undefined {
    return phase.name === 'gone' ? undefined : `${this.#core.envId}.${life}`;
  }

  #change(registration: Registration, seen: unknown): Promise<string | undefined> {
    const { signal } = this.context;
    return new Promise((resolve) => {
      const watcher = (): void => {
        const life = this.#lifeOf(registration);
        // A node's successor brings a durable endpoint back, and answers in this one's place.
        if (life !== seen && !(registration.durable && this.#core.isHandingOver)) finish(life);
      };
      const finish = (life?: string): void => {
        registration.watchers?.delete(watcher);
        resolve(life);
      };
      (registration.watchers ??= new Set()).add(watcher);
      signal.addEventListener('abort', () => finish());
    });
  }

  #abandoned(): Promise<undefined> {
    const { signal } = this.context;
    return new Promise((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  }
}
