/* Streams text and JSON to the host, so that neither has to fit in the sandbox first.
 *
 * The JSON is that of JSON.stringify, except where that would throw data away: settled promises
 * give their value, and `simplify` (in js/output.js) handles big integers, maps, sets and errors. */

typedef struct {
    JSContext *ctx;
    bool full; /* the host wants no more */
    bool exact; /* a rounded integer is an error: as an id, it would name another record */
    uint32_t length;
    uint8_t buffer[1024];
} Writer;

typedef struct Ancestor {
    JSObject *object;
    const struct Ancestor *parent;
} Ancestor;

static JSValue simplify;

static void flush(Writer *w) {
    if (!w->full) w->full = !host_write(w->buffer, w->length);
    w->length = 0;
}

static void write_byte(Writer *w, uint8_t byte) {
    if (w->length == sizeof(w->buffer)) flush(w);
    w->buffer[w->length++] = byte;
}

static void write_ascii(Writer *w, const char *text) {
    while (*text) write_byte(w, *text++);
}

static void write_escaped(Writer *w, uint32_t c) {
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = c && c < 0x80 ? strchr(plain, c) : NULL;
    write_byte(w, '\\');
    write_byte(w, known ? letters[known - plain] : 'u');
    for (int shift = 12; !known && shift >= 0; shift -= 4)
        write_byte(w, "0123456789abcdef"[c >> shift & 15]);
}

/* Writes String(value) as UTF-8, and frees `value`. */
static int write_string(Writer *w, JSValue value, bool quoted) {
    value = JS_ToStringFree(w->ctx, value);
    if (JS_IsException(value)) return -1;
    JSString *string = JS_VALUE_GET_STRING(value);
    const uint8_t *narrow = string->is_wide_char ? NULL : str8(string);
    if (quoted) write_byte(w, '"');
    for (int i = 0; i < (int)string->len && !w->full;) {
        uint32_t c = narrow ? narrow[i++] : string_getc(string, &i);
        if (quoted && (c < ' ' || c == '"' || c == '\\' || is_surrogate(c))) {
            write_escaped(w, c);
        } else if (c < 0x80) {
            write_byte(w, c);
        } else {
            if (w->length + UTF8_CHAR_LEN_MAX > sizeof(w->buffer)) flush(w);
            w->length += utf8_encode(w->buffer + w->length, is_surrogate(c) ? 0xFFFD : c);
        }
    }
    if (quoted) write_byte(w, '"');
    JS_FreeValue(w->ctx, value);
    return 0;
}

static JSValue settled_value(JSContext *ctx, JSValueConst promise) {
    switch (JS_PromiseState(ctx, promise)) {
    case JS_PROMISE_FULFILLED: return JS_PromiseResult(ctx, promise);
    case JS_PROMISE_REJECTED: return JS_Throw(ctx, JS_PromiseResult(ctx, promise));
    default: return JS_ThrowTypeError(ctx, "a promise is still pending here: `await` is missing");
    }
}

static JSValue replace(JSContext *ctx, JSValue old, JSValue replacement) {
    JS_FreeValue(ctx, old);
    return replacement;
}

/* What stands for `value` in JSON; undefined if nothing does. Frees `value`. */
static JSValue to_data(JSContext *ctx, JSValue value, JSAtom key) {
    if (JS_IsPromise(value)) value = replace(ctx, value, settled_value(ctx, value));
    if (JS_IsObject(value)) {
        JSValue method = JS_GetProperty(ctx, value, JS_ATOM_toJSON);
        if (JS_IsException(method)) return replace(ctx, value, method);
        if (JS_IsFunction(ctx, method)) {
            JSValue name = JS_AtomToString(ctx, key);
            value = replace(ctx, value, JS_Call(ctx, method, value, 1, vc(&name)));
            JS_FreeValue(ctx, name);
        }
        JS_FreeValue(ctx, method);
    }
    if (JS_IsSymbol(value) || JS_IsFunction(ctx, value)) return replace(ctx, value, JS_UNDEFINED);
    if (JS_IsObject(value)) {
        JSObject *p = JS_VALUE_GET_OBJ(value);
        if (p->class_id == JS_CLASS_OBJECT || p->class_id == JS_CLASS_ARRAY || is_view(p))
            return value;
    } else if (!JS_IsBigInt(value)) {
        return value;
    }
    return replace(ctx, value, JS_Call(ctx, simplify, JS_UNDEFINED, 1, vc(&value)));
}

static int write_data(Writer *w, JSValue value, const Ancestor *parent);

static int write_elements(Writer *w, JSValueConst array, const Ancestor *self) {
    uint32_t length;
    if (js_get_length32(w->ctx, &length, array)) return -1;
    write_byte(w, '[');
    for (uint32_t i = 0; i < length && !w->full; i++) {
        if (i) write_byte(w, ',');
        JSValue element = JS_GetPropertyUint32(w->ctx, array, i);
        if (write_data(w, to_data(w->ctx, element, __JS_AtomFromUInt32(i)), self)) return -1;
    }
    write_byte(w, ']');
    return 0;
}

static int write_members(Writer *w, JSValueConst object, const Ancestor *self) {
    JSContext *ctx = w->ctx;
    JSPropertyEnum *keys;
    uint32_t count;
    /* Every member of a view is enumerable, and asking would read each one twice. */
    int flags = JS_GPN_STRING_MASK | (is_view(self->object) ? 0 : JS_GPN_ENUM_ONLY);
    if (JS_GetOwnPropertyNames(ctx, &keys, &count, object, flags)) return -1;
    int status = 0;
    bool first = true;
    write_byte(w, '{');
    for (uint32_t i = 0; i < count && !w->full && !status; i++) {
        JSValue value = to_data(ctx, JS_GetProperty(ctx, object, keys[i].atom), keys[i].atom);
        if (JS_IsUndefined(value)) continue;
        if (!first) write_byte(w, ',');
        first = false;
        status = write_string(w, JS_AtomToString(ctx, keys[i].atom), true);
        write_byte(w, ':');
        status |= write_data(w, value, self);
    }
    write_byte(w, '}');
    JS_FreePropertyEnum(ctx, keys, count);
    return status;
}

static int write_object(Writer *w, JSValueConst object, const Ancestor *parent) {
    JSContext *ctx = w->ctx;
    Ancestor self = {JS_VALUE_GET_OBJ(object), parent};
    if (self.object->class_id == JS_CLASS_RAWJSON)
        return write_string(w, JS_GetProperty(ctx, object, JS_ATOM_rawJSON), false);
    if (js_check_stack_overflow(ctx->rt, 0)) {
        JS_ThrowStackOverflow(ctx);
        return -1;
    }
    for (; parent; parent = parent->parent) {
        if (parent->object != self.object) continue;
        JS_ThrowTypeError(ctx, "a circular reference cannot be written as JSON");
        return -1;
    }
    int array = js_is_array(ctx, object);
    if (array < 0) return -1;
    return array ? write_elements(w, object, &self) : write_members(w, object, &self);
}

/* Whether it is an integer beyond 2^53 with more digits than a number keeps. 10^18 is not. */
static bool may_be_rounded(double number) {
    if (fabs(number) <= MAX_SAFE_INTEGER || fabs(number) >= 1e21) return false;
    char text[32];
    JSDTOATempMem memory;
    int length = js_dtoa(text, fabs(number), 10, 0, JS_DTOA_FORMAT_FREE, &memory);
    while (text[length - 1] == '0') length--;
    return length > 15;
}

/* Writes what to_data gave, and frees it. */
static int write_data(Writer *w, JSValue value, const Ancestor *parent) {
    if (JS_IsException(value)) return -1;
    if (JS_IsObject(value)) {
        int status = write_object(w, value, parent);
        JS_FreeValue(w->ctx, value);
        return status;
    }
    bool is_float = JS_TAG_IS_FLOAT64(JS_VALUE_GET_TAG(value));
    if (JS_IsUndefined(value) || (is_float && !isfinite(JS_VALUE_GET_FLOAT64(value)))) {
        write_ascii(w, "null");
        return 0;
    }
    if (is_float && w->exact && may_be_rounded(JS_VALUE_GET_FLOAT64(value))) {
        JS_ThrowRangeError(w->ctx, "an argument is a number beyond 2^53, so it may have lost digits. "
                                   "Keep such integers as strings, or use BigInt");
        return -1;
    }
    return write_string(w, value, JS_IsString(value));
}

/* Writes one argument of a request. Unless `as_json`, strings and bytes go as they are. */
static int write_argument(JSContext *ctx, JSValueConst value, bool as_json, bool exact) {
    if (!as_json && JS_GetClassID(value) == JS_CLASS_UINT8_ARRAY) {
        size_t length;
        uint8_t *bytes = JS_GetUint8Array(ctx, &length, value);
        if (bytes) host_write(bytes, length);
        return bytes ? 0 : -1;
    }
    Writer w;
    w.ctx = ctx, w.full = false, w.exact = exact, w.length = 0;
    int status = !as_json && JS_IsString(value)
                     ? write_string(&w, js_dup(value), false)
                     : write_data(&w, to_data(ctx, js_dup(value), JS_ATOM_empty_string), NULL);
    flush(&w);
    return status;
}
