/* The WebAssembly module: QuickJS, and the few native functions that js/ is written on.
 *
 * It is one translation unit because views need the insides of QuickJS. The build calls `create`,
 * `load` for each file of js/ and `seal`, then takes a snapshot. Each script is one call of `run`
 * on a copy of that snapshot. */

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include <quickjs.h>

/* The hooks that build/patches.rs adds to QuickJS. */
struct JSObject;
static bool is_array_view(struct JSObject *p);
static size_t next_collection(size_t used);
static JSValue keep_digits(JSContext *ctx, JSValue number, const uint8_t *text, const uint8_t *end);
static int spread(JSContext *ctx, JSValue target, JSValue source, JSValue excluded);
static inline bool is_frozen(const void *data);
static inline int *reference_count(const void *data);
static inline void *nursery_allocate(int size_class);
static inline bool nursery_free(void *data);
static char call_hint[256];

#include <quickjs.c>

#include "host.h"

#include "data.c"
#include "frozen.c"
#include "nursery.c"
#include "writer.c"

#define EXPORT(name) __attribute__((export_name(#name)))

static JSContext *context;
static JSValue on_run, on_rejection;
static size_t heap_limit = SIZE_MAX;

/* QuickJS waits for half as much again, which may lie past the limit: then cyclic garbage would
 * run a script out of memory. */
static size_t next_collection(size_t used) {
    size_t room = heap_limit > used ? heap_limit - used : 0;
    return used + max_uint32(min_uint32(used / 2, room / 2), 256 << 10);
}

/* The JSON `text` of `number` as a string, if it is an integer that would print differently. */
static JSValue keep_digits(JSContext *ctx, JSValue number, const uint8_t *text, const uint8_t *end) {
    size_t length = end - text;
    if (length < 16 || strspn((const char *)text, "-0123456789") < length) return number;
    JSValue digits = JS_NewStringLen(ctx, (const char *)text, length);
    JSValue printed = JS_ToString(ctx, number);
    bool exact = JS_IsStrictEqual(ctx, digits, printed);
    JS_FreeValue(ctx, printed);
    return exact ? replace(ctx, digits, number) : digits;
}

/* ask(request, number, ...texts), and askJson, which writes strings as JSON too. */
static JSValue native_ask(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv,
                          int as_json) {
    JSString *request = JS_VALUE_GET_STRING(argv[0]);
    double number;
    if (JS_ToFloat64(ctx, &number, argv[1])) return JS_EXCEPTION;
    release_unused_documents(ctx->rt);
    bool is_call = request->len >= 4 && !memcmp(str8(request), "call", 4);
    for (int i = 2; i < argc; i++) {
        host_open(str8(request), request->len);
        if (write_argument(ctx, argv[i], as_json, is_call)) {
            host_discard(i - 1);
            return JS_EXCEPTION;
        }
    }
    HostValue answer;
    host_request(str8(request), request->len, number, &answer);
    return from_host(ctx, NULL, &answer);
}

static JSValue native_evaluate(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv,
                               int flags) {
    size_t length;
    const char *source = JS_ToCStringLen(ctx, &length, argv[0]);
    if (!source) return JS_EXCEPTION;
    JSValue value = JS_Eval(ctx, source, length, "script", JS_EVAL_TYPE_GLOBAL | flags);
    JS_FreeCString(ctx, source);
    return value;
}

/* From source to bytecode. None of it runs. */
static JSValue native_compile(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    JSValue code = native_evaluate(ctx, self, argc, argv, JS_EVAL_FLAG_COMPILE_ONLY);
    if (JS_IsException(code)) return code;
    size_t length;
    uint8_t *bytes = JS_WriteObject(ctx, &length, code, JS_WRITE_OBJ_BYTECODE);
    code = replace(ctx, code, bytes ? JS_NewUint8ArrayCopy(ctx, bytes, length) : JS_EXCEPTION);
    js_free(ctx, bytes);
    return code;
}

/* Evaluates bytecode, which comes as a Latin-1 string. */
static JSValue native_restore(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    JSString *bytes = JS_VALUE_GET_STRING(argv[0]);
    JSValue code = JS_ReadObject(ctx, str8(bytes), bytes->len, JS_READ_OBJ_BYTECODE);
    return JS_IsException(code) ? code : JS_EvalFunction(ctx, code);
}

static JSValue native_is_settled(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    return js_bool(JS_PromiseState(ctx, argv[0]) != JS_PROMISE_PENDING);
}

static JSValue native_settled_value(JSContext *ctx, JSValueConst self, int argc,
                                    JSValueConst *argv) {
    return settled_value(ctx, argv[0]);
}

static JSValue native_run_jobs(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    JSContext *job_context;
    int status;
    while ((status = JS_ExecutePendingJob(ctx->rt, &job_context)) > 0) continue;
    return status < 0 ? JS_EXCEPTION : JS_UNDEFINED;
}

static JSValue native_utf8(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    size_t length;
    const char *text = JS_ToCStringLen(ctx, &length, argv[0]);
    if (!text) return JS_EXCEPTION;
    JSValue bytes = JS_NewUint8ArrayCopy(ctx, (const uint8_t *)text, length);
    JS_FreeCString(ctx, text);
    return bytes;
}

/* The quick case of js/locale.js: letters first, then small before capital. Gives undefined if
 * either text is not ASCII. */
static JSValue native_compare_ascii(JSContext *ctx, JSValueConst self, int argc,
                                    JSValueConst *argv) {
    for (int i = 0; i < 2; i++) {
        if (JS_VALUE_GET_TAG(argv[i]) != JS_TAG_STRING) return JS_UNDEFINED;
        JSString *text = JS_VALUE_GET_STRING(argv[i]);
        for (uint32_t n = 0; n < text->len; n++)
            if (string_get(text, n) > 0x7F) return JS_UNDEFINED;
    }
    JSString *a = JS_VALUE_GET_STRING(argv[0]), *b = JS_VALUE_GET_STRING(argv[1]);
    int order = 0, by_case = 0;
    for (uint32_t i = 0; !order && i < min_uint32(a->len, b->len); i++) {
        order = tolower(string_get(a, i)) - tolower(string_get(b, i));
        if (!by_case) by_case = string_get(b, i) - string_get(a, i);
    }
    if (!order) order = a->len == b->len ? by_case : (int)a->len - (int)b->len;
    return js_int32((order > 0) - (order < 0));
}

/* Sets what the next "not a function" error adds to its message. */
static JSValue native_hint(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    const char *hint = JS_ToCString(ctx, argv[0]);
    if (!hint) return JS_EXCEPTION;
    js__pstrcpy(call_hint, sizeof(call_hint), hint);
    JS_FreeCString(ctx, hint);
    return JS_UNDEFINED;
}

static JSValue native_install(JSContext *ctx, JSValueConst self, int argc, JSValueConst *argv) {
    on_run = JS_GetPropertyStr(ctx, argv[0], "run");
    on_rejection = JS_GetPropertyStr(ctx, argv[0], "trackRejection");
    simplify = JS_GetPropertyStr(ctx, argv[0], "simplify");
    return JS_UNDEFINED;
}

static const JSCFunctionListEntry natives[] = {
    JS_CFUNC_MAGIC_DEF("ask", 2, native_ask, false),
    JS_CFUNC_MAGIC_DEF("askJson", 2, native_ask, true),
    JS_CFUNC_DEF("compareAscii", 2, native_compare_ascii),
    JS_CFUNC_DEF("compile", 1, native_compile),
    JS_CFUNC_MAGIC_DEF("evaluate", 1, native_evaluate, 0),
    JS_CFUNC_DEF("hint", 1, native_hint),
    JS_CFUNC_DEF("install", 1, native_install),
    JS_CFUNC_DEF("isSettled", 1, native_is_settled),
    JS_CFUNC_DEF("restore", 1, native_restore),
    JS_CFUNC_DEF("runJobs", 0, native_run_jobs),
    JS_CFUNC_DEF("settledValue", 1, native_settled_value),
    JS_CFUNC_DEF("utf8", 1, native_utf8),
};

static int export_natives(JSContext *ctx, JSModuleDef *module) {
    return JS_SetModuleExportList(ctx, module, natives, countof(natives));
}

static void track_rejection(JSContext *ctx, JSValueConst promise, JSValueConst reason, bool handled,
                            void *opaque) {
    JSValueConst arguments[] = {promise, reason, js_bool(handled)};
    JS_FreeValue(ctx, JS_Call(ctx, on_rejection, JS_UNDEFINED, countof(arguments), arguments));
}

static int offer_thread(JSContext *ctx, void *opaque) {
    host_pace();
    return 0;
}

static char *refuse_import(JSContext *ctx, const char *base, const char *name, void *opaque) {
    JS_ThrowTypeError(ctx, "scripts cannot import modules; only tools reach the outside");
    return NULL;
}

EXPORT(create) void create(void) {
    context = JS_NewContext(JS_NewRuntime());
    /* The margin is for C code that does not check, and for building the error. */
    JS_SetMaxStackSize(context->rt, STACK_BYTES - (48 << 10));
    add_views(context);
    JSModuleDef *module = JS_NewCModule(context, "native", export_natives);
    JS_AddModuleExportList(context, module, natives, countof(natives));
}

EXPORT(allocate) void *allocate(size_t size) { return calloc(size, 1); }

/* Runs a module and frees both texts. Returns NULL or what went wrong. */
EXPORT(load) const char *load(char *name, char *source) {
    JSValue done = JS_Eval(context, source, strlen(source), name, JS_EVAL_TYPE_MODULE);
    free(name);
    free(source);
    if (JS_IsException(done)) return JS_ToCString(context, JS_GetException(context));
    if (JS_PromiseState(context, done) == JS_PROMISE_REJECTED)
        return JS_ToCString(context, JS_PromiseResult(context, done));
    JS_FreeValue(context, done);
    return NULL;
}

EXPORT(seal) void seal(void) {
    JSRuntime *rt = context->rt;
    JS_SetModuleLoaderFunc(rt, refuse_import, NULL, NULL);
    JS_SetHostPromiseRejectionTracker(rt, track_rejection, NULL);
    JS_SetInterruptHandler(rt, offer_thread, NULL);
    JS_RunGC(rt);
    freeze(rt);
    open_nursery();
    /* A small script should neither collect garbage nor grow the memory, which is a system call. */
    JS_SetGCThreshold(rt, rt->malloc_state.malloc_size + (1 << 20));
    void *volatile room = malloc(96 << 10);
    free(room);
}

EXPORT(run) void run(uint64_t seed, uint32_t pages, int kind, bool gathers) {
    extern char __heap_base;
    heap_limit = min_uint32(pages, 0xFFFF) * 65536 - (size_t)&__heap_base;
    context->interrupt_counter = JS_INTERRUPT_COUNTER_INIT;
    context->random_state = seed | 1;
    JSValueConst arguments[] = {js_int32(kind), js_bool(gathers)};
    JS_Call(context, on_run, JS_UNDEFINED, countof(arguments), arguments);
}
