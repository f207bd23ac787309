/* Writing a graph in the form of ObjectSpace.dump_all. Its readers go by that form's spacing too.
 */
#include "../object.h"
#include "labels.h"
#include "rbsample/base/alloc.h"

#include <inttypes.h>
#include <jansson.h>

enum {
    FL_FREEZE = 1 << 11
};

static const char *const type_names[32] = {
    [T_OBJECT] = "OBJECT", [T_CLASS] = "CLASS",       [T_MODULE] = "MODULE", [T_FLOAT] = "FLOAT",
    [T_STRING] = "STRING", [T_REGEXP] = "REGEXP",     [T_ARRAY] = "ARRAY",   [T_HASH] = "HASH",
    [T_STRUCT] = "STRUCT", [T_BIGNUM] = "BIGNUM",     [T_FILE] = "FILE",     [T_DATA] = "DATA",
    [T_MATCH] = "MATCH",   [T_COMPLEX] = "COMPLEX",   [T_SYMBOL] = "SYMBOL", [T_IMEMO] = "IMEMO",
    [T_ICLASS] = "ICLASS", [T_RATIONAL] = "RATIONAL",
};

/* Bytes that are not UTF-8 are left out, as dump_all leaves them. */
static void write_text(FILE *file, const char *key, const char *bytes, size_t length)
{
    json_auto_t *text = json_stringn(bytes, length);
    if (!text)
        return;
    fprintf(file, ", \"%s\":", key);
    json_dumpf(text, file, JSON_ENCODE_ANY);
}

static void write_address(FILE *file, const char *before, remote_addr address)
{
    fprintf(file, "%s\"0x%" PRIx64 "\"", before, address);
}

static const char *imemo_name(const struct ruby_layout *l, uint64_t flags)
{
    const struct {
        layout_value type;
        const char *name;
    } names[] = {
        {l->imemo_env, "env"},
        {l->imemo_cref, "cref"},
        {l->imemo_svar, "svar"},
        {l->imemo_svar + 1, "throw_data"},
        {l->imemo_svar + 2, "ifunc"},
        {l->imemo_svar + 3, "memo"},
        {l->imemo_ment, "ment"},
        {l->imemo_iseq, "iseq"},
        {l->imemo_iseq + 1, "tmpbuf"},
        {l->imemo_callcache - 1, "callinfo"},
        {l->imemo_callcache, "callcache"},
        {l->imemo_constcache, "constcache"},
        {l->imemo_cvar_entry, "cvar_entry"},
        {l->imemo_fields, "fields"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (ruby_is_imemo(flags, names[i].type))
            return names[i].name;
    }
    return "unknown";
}

static void write_module(FILE *file, const struct ruby_graph_class *klass)
{
    if (!klass)
        return;
    if (klass->super)
        write_address(file, ", \"superclass\":", klass->super);
    if (*klass->name)
        write_text(file, "name", klass->name, strlen(klass->name));
    if (klass->is_singleton) {
        write_text(file, "real_class_name", klass->instance_name, strlen(klass->instance_name));
        fputs(", \"singleton\":true", file);
    }
}

static void write_details(FILE *file, const struct ruby_graph *graph, ruby_node_id node)
{
    const struct ruby_layout *l = graph->names->layout;
    const struct ruby_node_detail *detail = &graph->details[node];
    const char *text = detail->text ? graph->texts.items + detail->text - 1 : NULL;
    bool is_shared = has_flag(detail->flags, l->object_shared_flag);
    unsigned type = graph->nodes[node].type;
    if (type == T_IMEMO) {
        fprintf(file, ", \"imemo_type\":\"%s\"", imemo_name(l, detail->flags));
        return;
    }
    if (detail->flags & FL_FREEZE)
        fputs(", \"frozen\":true", file);
    if (type == T_STRING) {
        bool is_embedded = !has_flag(detail->flags, l->string_noembed_flag);
        fputs(is_embedded ? ", \"embedded\":true" : is_shared ? ", \"shared\":true" : "", file);
        if (is_embedded || !is_shared)
            fprintf(file, ", \"bytesize\":%" PRIu64, detail->length);
        if (text)
            write_text(file, "value", text, detail->length);
    } else if (type == T_ARRAY) {
        bool is_embedded = has_flag(detail->flags, l->array_embed_flag);
        fprintf(file, ", \"length\":%" PRIu64, detail->length);
        fputs(is_embedded ? ", \"embedded\":true" : is_shared ? ", \"shared\":true" : "", file);
    } else if (type == T_HASH) {
        fprintf(file, ", \"size\":%" PRIu64, detail->length);
    } else if (type == T_DATA && text) {
        write_text(file, "struct", text, strlen(text));
    } else {
        write_module(file, ruby_graph_module(graph, node));
    }
}

static void write_object(FILE *file, const struct ruby_graph *graph, const struct ruby_page *page,
                         ruby_node_id node)
{
    const struct ruby_node *object = &graph->nodes[node];
    const struct ruby_graph_class *klass = &graph->classes.items[object->klass];
    const char *type = type_names[object->type];
    write_address(file, "{\"address\":", ruby_graph_address(graph, node));
    fprintf(file, ", \"type\":\"%s\", \"slot_size\":%u", type ? type : "UNKNOWN", page->slot_size);
    if (klass->address)
        write_address(file, ", \"class\":", klass->address);
    write_details(file, graph, node);
    bool has_any = false;
    struct ruby_edge edge;
    for (uint32_t at = object->first_edge; next_possible_edge(graph, node, &at, &edge);) {
        if (edge.target == klass->node)
            continue;
        write_address(file, has_any ? ", " : ", \"references\":[",
                      ruby_graph_address(graph, edge.target));
        has_any = true;
    }
    fprintf(file, "%s, \"memsize\":%" PRIu64 ", \"flags\":{%s}}\n", has_any ? "]" : "",
            ruby_graph_size(graph, node), object->is_old ? "\"old\":true" : "");
}

static const char *root_category(const struct ruby_graph *graph, ruby_label label)
{
    if (label_source(label) != LABEL_STEP)
        return "global_tbl";
    const char *name = graph->steps.items[label_payload(label)].name;
    return strcmp(name, FINALIZERS_ROOT) == 0   ? "finalizers"
           : strcmp(name, REGISTERED_ROOT) == 0 ? "global_list"
                                                : "vm";
}

static void write_roots(FILE *file, const struct ruby_graph *graph, const char *category)
{
    const char *before = "";
    struct ruby_edge edge;
    fprintf(file, "{\"type\":\"ROOT\", \"root\":\"%s\", \"references\":[", category);
    for (uint32_t at = ruby_graph_first_edge(graph, graph->root);
         ruby_graph_next_edge(graph, graph->root, &at, &edge);) {
        if (strcmp(root_category(graph, edge.label), category) != 0)
            continue;
        write_address(file, before, ruby_graph_address(graph, edge.target));
        before = ", ";
    }
    fputs("]}\n", file);
}

void ruby_graph_dump(const struct ruby_graph *graph, FILE *file)
{
    static const char *const categories[] = {"vm", "finalizers", "global_list", "global_tbl"};
    for (size_t i = 0; i < ARRAY_COUNT(categories); i++)
        write_roots(file, graph, categories[i]);
    vec_each (page, &graph->pages) {
        for (uint32_t i = 0; i < page->page.slots && !ferror(file); i++) {
            if (graph->nodes[page->first_node + i].type)
                write_object(file, graph, &page->page, page->first_node + i);
        }
    }
}
