import { getTsconfig, type TsConfigJson } from 'get-tsconfig';

/** The compiler options that change what a class does at run time. */
export interface ClassOptions {
  readonly experimentalDecorators: boolean;
  readonly emitDecoratorMetadata: boolean;
  readonly useDefineForClassFields: boolean;
}

const BEFORE_CLASS_FIELDS = /^es([356]|201\d|202[01])$/i;

/** Reads them from the tsconfig.json nearest to a file, and from those that it extends. */
export function classOptionsFor(file: string): ClassOptions {
  let options: TsConfigJson.CompilerOptions | undefined;
  try {
    options = getTsconfig(file)?.config.compilerOptions;
  } catch (error) {
    // A published package's tsconfig.json often extends one that was not published.
    if (!/[\\/]node_modules[\\/]/.test(file)) throw error;
  }
  return {
    experimentalDecorators: options?.experimentalDecorators ?? false,
    emitDecoratorMetadata: options?.emitDecoratorMetadata ?? false,
    useDefineForClassFields: options?.useDefineForClassFields ?? !BEFORE_CLASS_FIELDS.test(options?.target ?? ''),
  };
}
