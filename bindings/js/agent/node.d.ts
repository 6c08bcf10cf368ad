// The little that the agent uses of Node.

declare module "node:*";
declare function require(name: string): unknown;

declare const process: {
  env: Record<string, string | undefined>;
  hrtime: { bigint(): bigint };
  on(event: "exit", listener: () => void): void;
  emitWarning(message: string, type: string): void;
};
