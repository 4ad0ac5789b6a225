export interface Position {
  line: number;
  column: number;
}

/** As much of Babel's syntax tree as the loader reads. jiti bundles Babel without its types. */
export interface BabelNode {
  type: string;
  body?: BabelNode[];
  loc?: { start: Position; end: Position } | null;
}

type Builder =
  | 'arrowFunctionExpression'
  | 'assignmentExpression'
  | 'callExpression'
  | 'classPrivateProperty'
  | 'expressionStatement'
  | 'identifier'
  | 'memberExpression'
  | 'privateName'
  | 'thisExpression';

export interface Babel {
  types: Record<Builder, (...parts: unknown[]) => BabelNode> & {
    traverseFast(node: BabelNode, visit: (node: BabelNode) => void): void;
  };
}

export type Visit = (node: BabelNode, babel: Babel) => void;

/** A Babel plugin that sees each node before any is transformed. */
export function visiting(visit: Visit): (babel: Babel) => object {
  return (api) => ({ pre: ({ ast }: { ast: BabelNode }) => api.types.traverseFast(ast, (node) => visit(node, api)) });
}
