import type { Babel, BabelNode } from './babel.js';

interface Field extends BabelNode {
  key: BabelNode;
  value?: BabelNode | null;
  computed?: boolean;
  static?: boolean;
  decorators?: BabelNode[];
}
interface Statement extends BabelNode {
  expression?: { callee?: BabelNode };
}
interface Constructor {
  type: string;
  kind?: string;
  params: BabelNode[];
  body: { body: Statement[] };
}

/**
 * Gives fields the meaning that they have without `useDefineForClassFields`: one with no initialiser does nothing, and
 * the others are assigned, after the parameter properties. Each initialiser stays on its line, inside a private field.
 */
export function assignFields(node: BabelNode, { types }: Babel): void {
  if (node.type !== 'ClassBody') return;
  const constructor = (node.body as unknown as Constructor[]).find(
    ({ kind, params }) => kind === 'constructor' && params.some(({ type }) => type === 'TSParameterProperty'),
  );
  const calls: BabelNode[] = [];

  node.body = (node.body as Field[]).flatMap((field, index) => {
    const isPrivate = field.type === 'ClassPrivateProperty';
    if ((!isPrivate && field.type !== 'ClassProperty') || field.decorators?.length) return field;
    if (!field.value) return isPrivate ? field : [];
    if (field.static) return field;

    const isComputed = field.computed || field.key.type.endsWith('Literal');
    const target = types.memberExpression(types.thisExpression(), field.key, isComputed);
    const assignment = types.assignmentExpression('=', target, field.value);
    const name = (): BabelNode => types.privateName(types.identifier(`$initialiser${index}`));
    const declarations = isPrivate ? [{ ...field, value: null }] : [];
    if (!constructor) return [...declarations, types.classPrivateProperty(name(), assignment)];
    const call = types.callExpression(types.memberExpression(types.thisExpression(), name()), []);
    calls.push(types.expressionStatement(call));
    return [...declarations, types.classPrivateProperty(name(), types.arrowFunctionExpression([], assignment))];
  });

  // Babel then puts the parameter properties at the same place, which is ahead of these.
  const statements = constructor?.body.body;
  statements?.splice(statements.findIndex(({ expression }) => expression?.callee?.type === 'Super') + 1, 0, ...calls);
}
