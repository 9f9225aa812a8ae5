/* JSON that stays on the host and reads as plain data.
 *
 * Each array or object that a script reaches is a view: an exotic object that asks the host for
 * every property. A document remembers its views, so that reading twice gives the same object,
 * and forgets those that nobody holds and nobody changed, so that a pass over a large answer
 * needs little memory. Assignments to an object go to an overlay. Any other change turns the view,
 * in place, into an ordinary array or object. */

enum { VIEWS_PER_PAGE = 64, SWEEP_SLACK = 256 };

typedef struct {
    uint32_t id;
    uint32_t views;
    uint32_t sweep_at;
    uint32_t page_count;
    JSObject **pages[]; /* views by node; a page without views is NULL */
} Document;

/* Lives in the object's own union: a script may hold some hundred thousand of these. */
typedef struct {
    JSObject *owner; /* holds the Document */
    JSObject *overlay;
    uint32_t node;
    uint32_t count;
} View;
_Static_assert(sizeof(View) <= sizeof(((JSObject *)0)->u), "a view must fit in an object");

static JSClassID document_class, object_view_class, array_view_class;
static JSShape *object_view_shape, *array_view_shape;
static double bytes_since_collection;

static JSValue value_of(JSObject *p) { return JS_MKPTR(JS_TAG_OBJECT, p); }
static View *view_of(JSObject *p) { return (View *)&p->u; }
static Document *document_of(JSObject *p) { return view_of(p)->owner->u.opaque; }
static bool is_array_view(JSObject *p) { return p->class_id == array_view_class; }
static bool is_view(JSObject *p) { return is_array_view(p) || p->class_id == object_view_class; }

/* Whether no script could tell if this view were made anew. */
static bool is_forgettable(JSObject *p) {
    return JS_REF_COUNT(p) == 1 && is_view(p) && p->extensible && !p->first_weak_ref &&
           !view_of(p)->overlay && (p->shape == object_view_shape || p->shape == array_view_shape);
}

static void sweep(JSRuntime *rt, Document *document) {
    for (uint32_t n = 0; n < document->page_count; n++) {
        JSObject **page = document->pages[n];
        if (!page) continue;
        bool used = false;
        for (int i = 0; i < VIEWS_PER_PAGE; i++) {
            JSObject *p = page[i];
            if (p && is_forgettable(p)) {
                page[i] = NULL;
                document->views--;
                JS_FreeValueRT(rt, value_of(p));
            } else if (p) {
                used = true;
            }
        }
        if (!used) {
            document->pages[n] = NULL;
            js_free_rt(rt, page);
        }
    }
    document->sweep_at = document->views + document->views / 8 + SWEEP_SLACK;
}

/* Made by hand because QuickJS would add room for properties, half as much again. */
static JSObject *new_view(JSContext *ctx, JSObject *owner, bool array, uint32_t node,
                          uint32_t count) {
    js_trigger_gc(ctx->rt, sizeof(JSObject));
    JSObject *p = js_malloc(ctx, sizeof(JSObject));
    if (!p) return NULL;
    *p = (JSObject){
        .extensible = true,
        .is_exotic = true,
        .class_id = array ? array_view_class : object_view_class,
        .shape = js_dup_shape(array ? array_view_shape : object_view_shape),
    };
    js_dup(value_of(owner));
    *view_of(p) = (View){.owner = owner, .node = node, .count = count};
    JS_REF_COUNT(p) = 1;
    add_gc_object(ctx->rt, &p->header, JS_GC_OBJ_TYPE_JS_OBJECT);
    return p;
}

static JSValue find_view(JSContext *ctx, JSObject *owner, const HostValue *value) {
    Document *document = owner->u.opaque;
    JSObject ***page = &document->pages[value->node / VIEWS_PER_PAGE];
    uint32_t slot = value->node % VIEWS_PER_PAGE;
    if (*page && (*page)[slot]) return js_dup(value_of((*page)[slot]));

    if (document->views >= document->sweep_at) sweep(ctx->rt, document);
    if (!*page && !(*page = js_mallocz(ctx, VIEWS_PER_PAGE * sizeof(JSObject *))))
        return JS_EXCEPTION;
    JSObject *p = new_view(ctx, owner, value->kind == HOST_ARRAY, value->node, value->count);
    if (!p) return JS_EXCEPTION;
    (*page)[slot] = p;
    document->views++;
    return js_dup(value_of(p));
}

static JSValue open_document(JSContext *ctx, const HostValue *root) {
    JSValue owner = JS_NewObjectProtoClass(ctx, JS_NULL, document_class);
    if (JS_IsException(owner)) return owner;
    uint32_t page_count = root->node / VIEWS_PER_PAGE + 1;
    Document *document = js_mallocz(ctx, sizeof(Document) + page_count * sizeof(JSObject **));
    JSValue view = JS_EXCEPTION;
    if (document) {
        *document = (Document){.id = root->document, .page_count = page_count};
        JS_SetOpaque(owner, document);
        bytes_since_collection += root->number;
        view = find_view(ctx, JS_VALUE_GET_OBJ(owner), root);
    }
    JS_FreeValue(ctx, owner);
    return view;
}

/* A document and its views form a cycle, and what it holds on the host is no burden that the
 * collector would notice by itself. */
static void release_unused_documents(JSRuntime *rt) {
    if (bytes_since_collection < 4 << 20) return;
    bytes_since_collection = 0;
    JS_RunGC(rt);
}

/* `owner` is NULL for the answer to a request. */
static JSValue from_host(JSContext *ctx, JSObject *owner, const HostValue *value) {
    switch (value->kind) {
    case HOST_NULL: return JS_NULL;
    case HOST_FALSE: return JS_FALSE;
    case HOST_TRUE: return JS_TRUE;
    case HOST_NUMBER: return js_number(value->number);
    case HOST_LATIN1:
    case HOST_UTF16: {
        bool wide = value->kind == HOST_UTF16;
        JSString *string = js_alloc_string(ctx, value->count, wide);
        if (!string) return JS_EXCEPTION;
        host_fill(str8(string));
        if (!wide) str8(string)[value->count] = '\0';
        return JS_MKPTR(JS_TAG_STRING, string);
    }
    case HOST_ARRAY:
    case HOST_OBJECT: return owner ? find_view(ctx, owner, value) : open_document(ctx, value);
    default: return JS_UNDEFINED;
    }
}

static JSValue read_child(JSContext *ctx, JSObject *p, uint32_t index) {
    HostValue value;
    host_child(document_of(p)->id, view_of(p)->node, index, &value);
    return from_host(ctx, view_of(p)->owner, &value);
}

/* Fills `target` with the members of an object view, or just its keys. Defining them one by one
 * settles order and duplicates as JSON.parse does. */
static int copy_members(JSContext *ctx, JSObject *p, JSValueConst target, bool with_values) {
    for (uint32_t i = 0; i < view_of(p)->count; i++) {
        JSValue key = read_child(ctx, p, 2 * i);
        if (JS_IsException(key)) return -1;
        JSValue value = with_values ? read_child(ctx, p, 2 * i + 1) : JS_UNDEFINED;
        if (JS_IsException(value)) {
            JS_FreeValue(ctx, key);
            return -1;
        }
        if (JS_DefinePropertyValueValue(ctx, target, key, value, JS_PROP_C_W_E) < 0) return -1;
    }
    JSObject *overlay = view_of(p)->overlay;
    return overlay ? JS_CopyDataProperties(ctx, target, value_of(overlay), JS_UNDEFINED, false) : 0;
}

static JSValue copy_view(JSContext *ctx, JSObject *p, bool with_values) {
    uint32_t count = view_of(p)->count;
    JSValue copy = is_array_view(p) ? js_allocate_fast_array(ctx, count) : JS_NewObject(ctx);
    if (JS_IsException(copy)) return copy;
    if (!is_array_view(p)) {
        if (copy_members(ctx, p, copy, with_values) < 0) goto fail;
    } else if (with_values) {
        for (uint32_t i = 0; i < count; i++) {
            JSValue element = read_child(ctx, p, i);
            if (JS_IsException(element)) goto fail;
            JS_VALUE_GET_OBJ(copy)->u.array.u.values[i] = element;
        }
    }
    return copy;
fail:
    JS_FreeValue(ctx, copy);
    return JS_EXCEPTION;
}

static void trade_insides(JSObject *p, JSObject *q) {
    JSObject old = *p;
#define TRADE(field) p->field = q->field, q->field = old.field
    TRADE(class_id), TRADE(is_exotic), TRADE(fast_array), TRADE(shape), TRADE(prop), TRADE(u);
#undef TRADE
}

/* Gives `p` the insides of an ordinary copy. The copy leaves with those of the view. */
static int make_ordinary(JSContext *ctx, JSObject *p) {
    JSValue copy = copy_view(ctx, p, true);
    if (JS_IsException(copy)) return -1;
    JSObject *proto = p->shape->proto;
    int status = JS_SetPrototypeInternal(ctx, copy, proto ? value_of(proto) : JS_NULL, true);
    if (status >= 0) trade_insides(p, JS_VALUE_GET_OBJ(copy));
    JS_FreeValue(ctx, copy);
    return status;
}

/* `{...source}`. The copy of a view is one more view of the same node, which the document does not
 * know, so that `records.map(r => ({...r, total}))` needs room for the totals only. */
static int spread(JSContext *ctx, JSValue target, JSValue source, JSValue excluded) {
    JSObject *p = JS_VALUE_GET_OBJ(target);
    bool is_blank = p->class_id == JS_CLASS_OBJECT && p->shape->prop_count == 0 &&
                    p->shape->proto == object_view_shape->proto;
    if (!is_blank || JS_GetClassID(source) != object_view_class || JS_IsObject(excluded))
        return JS_CopyDataProperties(ctx, target, source, excluded, false);
    View *view = view_of(JS_VALUE_GET_OBJ(source));
    JSObject *copy = new_view(ctx, view->owner, false, view->node, view->count);
    if (!copy) return -1;
    trade_insides(p, copy);
    JS_FreeValue(ctx, value_of(copy));
    if (!view->overlay) return 0;
    return JS_CopyDataProperties(ctx, target, value_of(view->overlay), JS_UNDEFINED, false);
}

static int describe(JSPropertyDescriptor *descriptor, JSValue value, int flags) {
    if (JS_IsException(value)) return -1;
    *descriptor = (JSPropertyDescriptor){flags, value, JS_UNDEFINED, JS_UNDEFINED};
    return true;
}

static int array_view_get(JSContext *ctx, JSPropertyDescriptor *descriptor, JSValueConst object,
                          JSAtom key) {
    JSObject *p = JS_VALUE_GET_OBJ(object);
    uint32_t count = view_of(p)->count;
    if (key == JS_ATOM_length)
        return descriptor ? describe(descriptor, js_uint32(count), JS_PROP_WRITABLE) : true;
    if (!__JS_AtomIsTaggedInt(key) || __JS_AtomToUInt32(key) >= count) return false;
    if (!descriptor) return true;
    return describe(descriptor, read_child(ctx, p, __JS_AtomToUInt32(key)), JS_PROP_C_W_E);
}

static int object_view_get(JSContext *ctx, JSPropertyDescriptor *descriptor, JSValueConst object,
                           JSAtom key) {
    JSObject *p = JS_VALUE_GET_OBJ(object);
    View *view = view_of(p);
    if (view->overlay) {
        int found = JS_GetOwnPropertyInternal(ctx, descriptor, view->overlay, key);
        if (found) return found;
    }
    if (JS_AtomGetKind(ctx, key) != JS_ATOM_KIND_STRING) return false;
    JSValue name = JS_AtomToString(ctx, key);
    if (JS_IsException(name)) return -1;
    JSString *string = JS_VALUE_GET_STRING(name);
    HostValue value;
    host_member(document_of(p)->id, view->node, str8(string), string->len, string->is_wide_char,
                &value);
    JS_FreeValue(ctx, name);
    if (value.kind == HOST_ABSENT) return false;
    if (!descriptor) return true;
    return describe(descriptor, from_host(ctx, view->owner, &value), JS_PROP_C_W_E);
}

static int view_keys(JSContext *ctx, JSPropertyEnum **keys, uint32_t *count, JSValueConst object) {
    JSValue copy = copy_view(ctx, JS_VALUE_GET_OBJ(object), false);
    if (JS_IsException(copy)) return -1;
    int status =
        JS_GetOwnPropertyNames(ctx, keys, count, copy, JS_GPN_STRING_MASK | JS_GPN_SYMBOL_MASK);
    JS_FreeValue(ctx, copy);
    return status;
}

static int view_delete(JSContext *ctx, JSValueConst object, JSAtom key) {
    JSObject *p = JS_VALUE_GET_OBJ(object);
    return make_ordinary(ctx, p) < 0 ? -1 : delete_property(ctx, p, key);
}

/* Whether the property ends up as an assignment would leave it. */
static int is_assignment(JSContext *ctx, JSValueConst object, JSAtom key, int flags) {
    if (!(flags & JS_PROP_HAS_VALUE) || (flags & (JS_PROP_HAS_GET | JS_PROP_HAS_SET))) return false;
    int stated = (flags >> JS_PROP_HAS_SHIFT) & JS_PROP_C_W_E;
    if ((flags & stated) != stated) return false;
    return stated == JS_PROP_C_W_E ? true : object_view_get(ctx, NULL, object, key);
}

static int view_define(JSContext *ctx, JSValueConst object, JSAtom key, JSValueConst value,
                       JSValueConst getter, JSValueConst setter, int flags) {
    JSObject *p = JS_VALUE_GET_OBJ(object);
    int assignment = !is_array_view(p) && p->extensible ? is_assignment(ctx, object, key, flags) : 0;
    if (assignment < 0) return -1;
    if (!assignment) {
        if (make_ordinary(ctx, p) < 0) return -1;
        return JS_DefineProperty(ctx, object, key, value, getter, setter, flags);
    }
    View *view = view_of(p);
    if (!view->overlay) {
        JSValue overlay = JS_NewObject(ctx);
        if (JS_IsException(overlay)) return -1;
        view->overlay = JS_VALUE_GET_OBJ(overlay);
    }
    return JS_DefinePropertyValue(ctx, value_of(view->overlay), key, js_dup(value), JS_PROP_C_W_E);
}

static void view_mark(JSRuntime *rt, JSValueConst object, JS_MarkFunc *mark) {
    View *view = view_of(JS_VALUE_GET_OBJ(object));
    mark(rt, &view->owner->header);
    if (view->overlay) mark(rt, &view->overlay->header);
}

static void view_finalize(JSRuntime *rt, JSValueConst object) {
    View *view = view_of(JS_VALUE_GET_OBJ(object));
    JS_FreeValueRT(rt, value_of(view->owner));
    if (view->overlay) JS_FreeValueRT(rt, value_of(view->overlay));
}

static void document_mark(JSRuntime *rt, JSValueConst owner, JS_MarkFunc *mark) {
    Document *document = JS_VALUE_GET_OBJ(owner)->u.opaque;
    for (uint32_t n = 0; document && n < document->page_count; n++) {
        JSObject **page = document->pages[n];
        for (int i = 0; page && i < VIEWS_PER_PAGE; i++)
            if (page[i]) mark(rt, &page[i]->header);
    }
}

static void document_finalize(JSRuntime *rt, JSValueConst owner) {
    Document *document = JS_VALUE_GET_OBJ(owner)->u.opaque;
    if (!document) return;
    for (uint32_t n = 0; n < document->page_count; n++) {
        JSObject **page = document->pages[n];
        for (int i = 0; page && i < VIEWS_PER_PAGE; i++)
            if (page[i]) JS_FreeValueRT(rt, value_of(page[i]));
        js_free_rt(rt, page);
    }
    host_release(document->id);
    js_free_rt(rt, document);
}

/* A shape with no room for properties. Only hashed shapes may be shared; the odd hash keeps
 * QuickJS from picking this one for an ordinary object. */
static JSShape *new_view_shape(JSContext *ctx, JSClassID like) {
    JSObject *proto = JS_VALUE_GET_OBJ(ctx->class_proto[like]);
    JSShape *shape = js_new_shape_nohash(ctx, proto, JS_PROP_INITIAL_HASH_SIZE, 0);
    shape->hash = ~shape_initial_hash(proto);
    shape->is_hashed = true;
    js_shape_hash_link(ctx->rt, shape);
    return shape;
}

static void add_views(JSContext *ctx) {
    static JSClassExoticMethods object = {.get_own_property = object_view_get,
                                          .get_own_property_names = view_keys,
                                          .delete_property = view_delete,
                                          .define_own_property = view_define};
    static JSClassExoticMethods array;
    array = object;
    array.get_own_property = array_view_get;

    JSRuntime *rt = ctx->rt;
    JS_NewClass(rt, JS_NewClassID(rt, &document_class),
                &(JSClassDef){"Document", document_finalize, document_mark, NULL, NULL});
    JS_NewClass(rt, JS_NewClassID(rt, &object_view_class),
                &(JSClassDef){"Object", view_finalize, view_mark, NULL, &object});
    JS_NewClass(rt, JS_NewClassID(rt, &array_view_class),
                &(JSClassDef){"Array", view_finalize, view_mark, NULL, &array});
    object_view_shape = new_view_shape(ctx, JS_CLASS_OBJECT);
    array_view_shape = new_view_shape(ctx, JS_CLASS_ARRAY);
}
