// What the `handler` of a custom tool sees. These declarations need no library but "esnext".

/** What a tool call gives. A failed call does not throw: check `ok`. */
interface Envelope<T = any> {
  ok: boolean;
  /** Null if the backend gave no answer. */
  status: number | null;
  /** With lower-case names. */
  headers: Record<string, string>;
  /** Parsed JSON, other text as a string, `{mimeType, base64}` for bytes, or null. */
  content: T;
  error: { code: number; message: string } | null;
}

/** The tools that the entry declares. A call may be awaited; those in `Promise.all` run at once. */
interface Api {
  [tool: string]: (input?: any) => Envelope;
}

interface ContentExtras {
  annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  _meta?: Record<string, unknown>;
}

type ContentBlock = ContentExtras &
  (
    | { type: "text"; text: string }
    | { type: "image" | "audio"; data: string; mimeType: string }
    | {
        type: "resource_link";
        uri: string;
        name: string;
        title?: string;
        description?: string;
        mimeType?: string;
        size?: number;
      }
    | {
        type: "resource";
        resource: { uri: string; mimeType?: string } & ({ text: string } | { blob: string });
      }
  );

/** An MCP tool result. */
interface HandlerResult {
  content: ContentBlock[];
  /** Checked against the entry's `outputSchema`. */
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

type LogLevel =
  | "debug"
  | "info"
  | "notice"
  | "warning"
  | "error"
  | "critical"
  | "alert"
  | "emergency";

interface HandlerContext {
  readonly api: Api;
  /** Null for a caller without a token. */
  readonly session: { subject: string | null; scopes: string[]; claims: Record<string, any> } | null;
  readonly client: { capabilities: Record<string, any> };
  progress(progress: number, total?: number, message?: string): void;
  log(level: LogLevel, data: unknown): void;
  /** Asks the user. The handler then runs again from its start; no tool call is repeated. */
  elicit<T = Record<string, any>>(
    params: { message: string; requestedSchema: object },
    key?: string,
  ): Promise<{ action: "accept" | "decline" | "cancel"; content?: T }>;
  /** Asks the client's model, with the parameters of `sampling/createMessage`. */
  sample(
    params: { messages: object[]; maxTokens: number; [more: string]: unknown },
    key?: string,
  ): Promise<{ role: "user" | "assistant"; content: any; model: string; stopReason?: string }>;
  roots(key?: string): Promise<{ roots: { uri: string; name?: string }[] }>;
}

type AbortListener = (event: { type: "abort"; target: AbortSignal }) => unknown;

interface AbortSignal {
  readonly aborted: boolean;
  /** Once aborted, an error named `TimeoutError` or `AbortError`. */
  readonly reason: any;
  onabort: AbortListener | null;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: AbortListener, options?: { once?: boolean }): void;
  removeEventListener(type: "abort", listener: AbortListener): void;
}

/** Each member is also a global. */
interface HandlerCall<Input = any> {
  /** Validated, with defaults applied. */
  input: Input;
  ctx: HandlerContext;
  transport: "http" | "stdio" | "workload";
  accessMode: "user" | "system";
  /** Without credentials. Null on stdio. */
  request: {
    method: string;
    path: string;
    headers: Record<string, string>;
    address: string;
  } | null;
  /** Aborted on timeout or cancellation. A handler that uses it gets 250 ms to clean up. */
  signal: AbortSignal;
  requestId: string | number;
  correlationId: string;
}

/** A body that returns such a function has it called. */
type Handler<Input = any> = (call: HandlerCall<Input>) => HandlerResult | Promise<HandlerResult>;

declare const input: any;
declare const ctx: HandlerCall["ctx"];
declare const transport: HandlerCall["transport"];
declare const accessMode: HandlerCall["accessMode"];
declare const request: HandlerCall["request"];
declare const signal: HandlerCall["signal"];
declare const requestId: HandlerCall["requestId"];
declare const correlationId: HandlerCall["correlationId"];

declare const rs: {
  callTool(tool: string, input?: unknown): Envelope;
  /** `service` is "name:version". */
  callTool(service: string, tool: string, input: unknown): Envelope;
  callToolAsync(tool: string, input?: unknown): Promise<Envelope>;
  callToolAsync(service: string, tool: string, input: unknown): Promise<Envelope>;
  awaitPromises(calls: Promise<Envelope>[]): Envelope[];
  awaitPromises(...calls: Promise<Envelope>[]): Envelope[];
  /** Ends the call with an error that the caller sees. */
  fail(message: string, data?: unknown): never;
};

declare const console: Record<"log" | "info" | "debug" | "warn" | "error", (...values: unknown[]) => void>;

declare function setTimeout(callback: (...values: any[]) => void, ms?: number, ...values: any[]): number;
declare function setInterval(callback: (...values: any[]) => void, ms?: number, ...values: any[]): number;
declare function clearTimeout(timer?: number): void;
declare function clearInterval(timer?: number): void;
declare function queueMicrotask(callback: () => void): void;
declare function structuredClone<T>(value: T): T;
declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare const performance: { now(): number };

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(label?: "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean });
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URLSearchParams {
  constructor(query?: string | Record<string, unknown> | Iterable<readonly [string, unknown]>);
  readonly size: number;
  append(name: string, value: unknown): void;
  set(name: string, value: unknown): void;
  delete(name: string, value?: string): void;
  has(name: string, value?: string): boolean;
  get(name: string): string | null;
  getAll(name: string): string[];
  sort(): void;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string, base?: string): boolean;
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
}
