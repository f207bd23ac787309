/* Sampled objects, whose weights and fates are revised by later records. */
#include "recording.h"

static struct profile_object *object_of(const struct recording *recording,
                                        const struct stored_object *stored)
{
    return &recording->merge->profile->threads.items[stored->thread].objects.items[stored->index];
}

static uint64_t scaled(double amount, uint32_t factor)
{
    amount = amount * factor / CORRECTION_UNIT + 0.5;
    return amount < (double)WIRE_AMOUNT_LIMIT ? (uint64_t)amount : WIRE_AMOUNT_LIMIT - 1;
}

static void set_fate(const struct recording *recording, const struct stored_object *stored,
                     const struct profile_fate *fate)
{
    struct profile_object *object = object_of(recording, stored);
    object->fate = fate->fate;
    object->last_objects = scaled((double)fate->objects, stored->factor);
    object->last_bytes = scaled((double)fate->objects * (double)fate->size, stored->factor);
}

static struct stretch *stretch_of(struct recording *recording, uint32_t process, uint32_t slot_size)
{
    uint64_t key = (uint64_t)process << 32 | slot_size;
    return table_put(&recording->stretches, &key, NULL);
}

bool recording_add_object(struct recording *recording, uint32_t thread,
                          struct profile_allocation allocation, uint64_t serial)
{
    if (recording->objects.count && serial < vec_last(&recording->objects)->serial)
        return false;
    struct profile_thread *owner = &recording->merge->profile->threads.items[thread];
    if (!recording_keep_allocation(recording, owner, allocation))
        return true;
    recording->merge->bytes += sizeof(struct profile_object);
    if (allocation.source == SAMPLED_SLOT) {
        struct stretch *of_size = stretch_of(recording, owner->process, allocation.slot_size);
        vec_push(&of_size->objects, recording->objects.count);
        struct stretch *of_all = stretch_of(recording, owner->process, 0);
        vec_push(&of_all->objects, recording->objects.count);
    }
    vec_push(&recording->objects,
             (struct stored_object){serial, thread, (uint32_t)owner->objects.count - 1,
                                    CORRECTION_UNIT});
    if (serial)
        set_fate(
            recording, vec_last(&recording->objects),
            &(struct profile_fate){.objects = allocation.objects, .size = allocation.slot_size});
    return true;
}

static int compare_serials(const void *left, const void *right)
{
    const struct stored_object *a = left;
    const struct stored_object *b = right;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

void recording_set_fate(struct recording *recording, const struct profile_fate *fate,
                        string_id owner)
{
    if (!fate->serial || !recording->objects.count)
        return;
    const struct stored_object *found =
        bsearch(&(struct stored_object){.serial = fate->serial}, recording->objects.items,
                recording->objects.count, sizeof *found, compare_serials);
    if (found)
        set_fate(recording, found, fate);
    if (found && owner)
        object_of(recording, found)->allocation.klass = owner;
}

void recording_correct(struct recording *recording, uint32_t process,
                       struct profile_correction correction)
{
    struct stretch *stretch = stretch_of(recording, process, correction.slot_size);
    vec_each (index, &stretch->objects) {
        struct stored_object *stored = &recording->objects.items[*index];
        struct profile_object *object = object_of(recording, stored);
        stored->factor = correction.factor;
        object->allocation.objects = scaled((double)object->allocation.objects, correction.factor);
        object->last_objects = scaled((double)object->last_objects, correction.factor);
        object->last_bytes = scaled((double)object->last_bytes, correction.factor);
    }
    stretch->objects.count = 0;
}

void recording_free_objects(struct recording *recording)
{
    vec_each (stretch, &recording->stretches)
        vec_free(&stretch->objects);
    table_free(&recording->stretches);
    vec_free(&recording->objects);
}
