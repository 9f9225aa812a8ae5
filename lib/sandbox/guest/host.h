/* What the host offers. Its side is src/guest/imports.rs. */

#define IMPORT(name) __attribute__((import_module("host"), import_name(#name)))

typedef enum {
    HOST_ABSENT,
    HOST_NULL,
    HOST_FALSE,
    HOST_TRUE,
    HOST_NUMBER,
    HOST_LATIN1,
    HOST_UTF16,
    HOST_ARRAY,
    HOST_OBJECT,
} HostKind;

/* A value as the host describes it. The characters of a string follow through host_fill. */
typedef struct {
    uint32_t kind;
    uint32_t count;    /* characters, elements or members */
    uint32_t node;     /* arrays and objects are numbered from 0; the root has the last number */
    uint32_t document; /* of a root */
    double number;     /* of a root: the bytes that the host holds for it */
} HostValue;

/* A request's arguments are texts, each opened and then written. host_write says if it wants more. */
IMPORT(open) void host_open(const void *request, uint32_t length);
IMPORT(write) int host_write(const void *bytes, uint32_t length);
IMPORT(discard) void host_discard(uint32_t texts);
IMPORT(request) void host_request(const void *name, uint32_t length, double number, HostValue *out);

/* May let others run. */
IMPORT(pace) void host_pace(void);

/* The children of an object alternate between key and value. */
IMPORT(child) void host_child(uint32_t document, uint32_t node, uint32_t index, HostValue *out);
IMPORT(member)
void host_member(uint32_t document, uint32_t node, const void *key, uint32_t length, int wide,
                 HostValue *out);
IMPORT(fill) void host_fill(void *characters);
IMPORT(release) void host_release(uint32_t document);
