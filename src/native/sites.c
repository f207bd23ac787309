/* The caches of code addresses and functions, kept in step with the process's memory map. */
#include "rbsample/base/alloc.h"
#include "unwinder.h"

enum {
    SITE_LIMIT = 1 << 15
};

static const nanoseconds shortest_delay = 2 * MILLISECOND;
static const nanoseconds longest_delay = 250 * MILLISECOND;
static const nanoseconds map_lifetime = 2 * SECOND;

static void refresh(struct native_unwinder *unwinder, nanoseconds now)
{
    elf_space_refresh(unwinder->space);
    unwinder->generation = elf_space_generation(unwinder->space);
    unwinder->refreshed_at = now;
}

/* How many bits an address has is the kernel's choice. The loader is always near the highest. */
static uint64_t find_signature_bits(struct elf_space *space)
{
    remote_addr used = 0;
    for (size_t i = 0; i < elf_space_count(space); i++)
        used |= elf_space_library(space, i)->end - 1;
    return used ? ~(UINT64_MAX >> __builtin_clzll(used)) : 0;
}

void native_sites_renew(struct native_unwinder *unwinder, nanoseconds taken)
{
    nanoseconds now = clock_now();
    unwinder->taken = taken ? taken : now;
    if (now - unwinder->refreshed_at > map_lifetime)
        refresh(unwinder, now);
    unwinder->generation = elf_space_generation(unwinder->space);
    if (unwinder->arch->frames->signs_return_addresses && !unwinder->signature_bits)
        unwinder->signature_bits = find_signature_bits(unwinder->space);
}

/* The function around an address: by its unwind entry, its symbol, or else that address alone. */
static struct elf_extent extent_at(struct elf_image *image, uint64_t address)
{
    struct elf_extent extent;
    struct elf_symbol symbol;
    if (image && elf_image_function_at(image, address, &extent))
        return extent;
    if (image && elf_image_symbol_at(image, address, &symbol))
        return (struct elf_extent){symbol.address, symbol.size ? symbol.size : 1};
    return (struct elf_extent){address, 1};
}

static struct native_site describe(struct native_unwinder *unwinder, struct elf_library *library,
                                   remote_addr address)
{
    struct elf_image *image = elf_space_image(unwinder->space, library);
    struct elf_extent extent = extent_at(image, address - library->bias);
    struct frame_rule rule = {.kind = FRAME_UNKNOWN};
    if (image)
        rule = elf_image_frame_rule(image, address - library->bias);
    if (image && rule.kind == FRAME_UNKNOWN)
        rule = elf_image_infer_rule(image, address - library->bias, &extent);
    struct native_function_key key = {library, extent.address + library->bias};
    struct native_function_row *row = table_put(&unwinder->functions, &key, NULL);
    if (!row->function) {
        row->function = xcalloc(1, sizeof *row->function);
        *row->function =
            (struct native_function){.start = key.start, .size = extent.size, .library = library};
    }
    return (struct native_site){.address = address, .function = row->function, .rule = rule};
}

struct native_site *native_site_known(struct native_unwinder *unwinder, remote_addr address)
{
    struct native_site *site = table_find(&unwinder->sites, &address);
    if (site && site->generation == unwinder->generation)
        return site;

    struct elf_library *library = elf_space_find(unwinder->space, address);
    if (!library)
        return elf_space_is_generated(unwinder->space, address) ? &unwinder->jit_site : NULL;
    if (!site || site->function->library != library || site->rule.kind == FRAME_UNKNOWN) {
        if (unwinder->sites.count >= SITE_LIMIT)
            table_clear(&unwinder->sites);
        site = table_put(&unwinder->sites, &address, NULL);
        *site = describe(unwinder, library, address);
    }
    site->generation = unwinder->generation;
    return site;
}

struct native_site *native_site_find(struct native_unwinder *unwinder, remote_addr address)
{
    struct native_site *site = native_site_known(unwinder, address);
    if (site)
        return site;
    nanoseconds now = clock_now();
    if (now - unwinder->refreshed_at < unwinder->refresh_delay)
        return NULL;
    refresh(unwinder, now);
    site = native_site_known(unwinder, address);

    /* The address was either new code or garbage. Back off for as long as it is garbage. */
    if (site)
        unwinder->refresh_delay = 0;
    else if (unwinder->refresh_delay < longest_delay)
        unwinder->refresh_delay = 2 * unwinder->refresh_delay + shortest_delay;
    return site;
}

/* Stacks are unwound in batches, so one look at each library serves a whole batch. */
struct native_site *native_site_sampled(struct native_unwinder *unwinder, remote_addr address)
{
    uint16_t *likely = &unwinder->likely_sites[(address ^ address >> 11) % LIKELY_SITES];
    struct native_site *site =
        *likely < unwinder->sites.count ? &unwinder->sites.items[*likely] : NULL;
    if (!site || site->address != address || site->generation != unwinder->generation) {
        site = native_site_find(unwinder, address);
        if (site && site != &unwinder->jit_site)
            *likely = (uint16_t)(site - unwinder->sites.items);
    }
    struct elf_library *library = site ? site->function->library : NULL;
    if (!library)
        return site;
    if (library->loaded_until < unwinder->taken && !elf_space_confirm(unwinder->space, library)) {
        unwinder->generation = elf_space_generation(unwinder->space);
        return NULL;
    }
    return library->loaded_from <= unwinder->taken ? site : NULL;
}

struct native_function *native_function_at(struct native_unwinder *unwinder, remote_addr address)
{
    unwinder->generation = elf_space_generation(unwinder->space);
    const struct native_site *site = native_site_find(unwinder, address);
    return site ? site->function : NULL;
}
