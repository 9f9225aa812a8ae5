// For execute_code. A call returns its result directly; await and Promise.all work too.
// An integer beyond 2^53 is a string of digits, in results and in inputs.
type ToolResult<T = any> = {
  status: number | null;
  headers: Record<string, string>;
  /** The parsed answer. When not ok: the backend's error body, or null. */
  content: T;
} & ({ ok: true; error: null } | { ok: false; error: { code: number; message: string } });
declare const rs: {
  callTool(tool: string, input?: object): ToolResult;
  callToolAsync(tool: string, input?: object): Promise<ToolResult>;
  awaitPromises(...calls: (Promise<ToolResult> | Promise<ToolResult>[])[]): ToolResult[];
  fail(message: string, data?: unknown): never;
};
