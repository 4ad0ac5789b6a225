import { type ClassExport, type Kind, nameClass, type NamedClass } from '../patterns/kind.js';
import { RpcError } from '../rpc-error.js';
import type { Source } from '../station/spawn-request.js';
import { checkSameClass } from './kinds.js';

/** The classes that a process listed at its start. Peers name them by export, and so never choose a file. */
export class Listing {
  private constructor(private readonly classes: Map<string, Required<NamedClass>>) {}

  static async of(sources: readonly Source[]): Promise<Listing> {
    const listing = new Listing(new Map());
    for (const source of sources) {
      const named = await nameClass(source);
      listing.checkIsNoNamesake(named);
      listing.classes.set(named.export, named);
    }
    return listing;
  }

  locationOf({ export: name }: NamedClass): ClassExport {
    const named = this.classes.get(name);
    if (named) return named.location;
    const listed = [...this.classes.keys()].join(', ') || 'none';
    throw new RpcError('RPC_MODULE', `The node does not list a class ${name} in 'classes' (it lists ${listed})`);
  }

  /** What peers may hear of a kind. */
  forPeers(kind: Kind): Kind {
    this.checkIsNoNamesake(kind);
    return { name: kind.name, export: kind.export, recipe: kind.recipe };
  }

  private checkIsNoNamesake(named: NamedClass): void {
    const listed = this.classes.get(named.export);
    if (listed) checkSameClass(named.export, listed, named, 'Export one of them under another name');
  }
}
