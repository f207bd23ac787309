/* The VM reader on real Rubies, through memory that fails or lies. */
#include "fuzz/vm.h"
#include "rbsample/base/file.h"
#include "rbsample/base/table.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/process.h"
#include "support/support.h"

#include <fcntl.h>
#include <glob.h>

/* Given with -e, so that a copy of its memory names no file. Each thread prints its own truth. */
static const char program[] =
    "module Shop; class Till\n"
    "  def park; 'a' =~ /a/; [1].each { sleep }; end\n"
    "  def self.open; Fiber.new { new.park }.resume; end\n"
    "  Item = Struct.new(:name); def initialize; @stock = {'k' * 50 => [Item.new(:tea), 2**70],"
    " counts: (1..9).to_h { |n| [n, 0.5] }}; end end end\n"
    "lock = Mutex.new\n"
    "a = Thread.new { Thread.current[:rbsample] = 'sale'; lock.synchronize { Shop::Till.open } }\n"
    "a.name = 'till'; Thread.pass until a.stop?\n"
    "b = Thread.new { lock.lock }; Thread.pass until b.stop?\n"
    "Thread.new { Thread.pass until Thread.main.stop?; puts 'ready'; $stdout.flush; sleep }\n"
    "a.join\n";

struct faulty {
    struct memory memory;
    struct memory *real;
    size_t reads;
    size_t failing;  /* the read that fails; zero for none */
    unsigned seed;   /* if not zero, some bytes are changed */
    byte_list *tape; /* if not NULL, gets all that is read, as a fuzzing input */
    TABLE(struct fuzz_vm_piece) taped;
    bool reads_values; /* in place of stacks */
};

struct subject {
    struct process *process;
    struct ruby_vm_info facts;
    fuzz_stack_list truth;
    size_t reads;
};

static void append(byte_list *tape, const void *bytes, size_t size)
{
    memcpy(vec_extend(tape, size), bytes, size);
}

static void tamper(struct faulty *faulty, const struct memory_range *range)
{
    struct fuzz_vm_piece piece = {range->address, range->size};
    bool is_new = false;
    if (faulty->tape)
        table_put(&faulty->taped, &piece, &is_new);
    if (is_new) {
        append(faulty->tape, &piece, sizeof piece);
        append(faulty->tape, range->bytes, range->size);
    }
    if (!faulty->seed || range->size < sizeof(uint64_t) || rand_r(&faulty->seed) % 40 != 0)
        return;
    /* A flipped bit, a huge number, or a pointer to itself, which makes a cycle of a list. */
    uint8_t *place = range->bytes + (size_t)rand_r(&faulty->seed) % (range->size / 8) * 8;
    uint64_t choices[] = {memory_word_at(place) ^ (uint64_t)1 << rand_r(&faulty->seed) % 64,
                          UINT64_MAX, INT64_MAX, range->address, 0};
    memcpy(place, &choices[(size_t)rand_r(&faulty->seed) % ARRAY_COUNT(choices)], sizeof *choices);
}

static size_t read_faultily(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    struct faulty *faulty = CONTAINER_OF(memory, struct faulty, memory);
    for (size_t i = 0; i < count; i++) {
        if (++faulty->reads == faulty->failing ||
            faulty->real->read(faulty->real, &ranges[i], 1) != 1)
            return i;
        tamper(faulty, &ranges[i]);
    }
    return count;
}

static size_t read_through(struct subject *subject, struct faulty faulty, fuzz_stack_list *stacks)
{
    faulty.memory.read = read_faultily;
    faulty.real = &subject->process->memory;
    (faulty.reads_values ? fuzz_values_read : fuzz_vm_read)(&faulty.memory, &subject->facts,
                                                            stacks);
    table_free(&faulty.taped);
    return faulty.reads;
}

static bool has_stack(const fuzz_stack_list *stacks, const char *end)
{
    vec_each (stack, stacks) {
        if (text_ends_with(*stack, end))
            return true;
    }
    return false;
}

static struct subject start(const char *ruby)
{
    struct child *child = test_ruby_start(ruby, ARGS("-e", program));
    child_wait_blocked(child);
    struct error error;
    struct subject subject = {.process = live_process_open(child->pid, &error)};
    cr_assert_not_null(subject.process, "%s", error.cause);
    struct elf_cache *images = elf_cache_new();
    struct elf_space *space = elf_space_new(images, &subject.process->space);
    struct ruby_build_cache *builds = ruby_build_cache_new(NULL);
    struct ruby_vm *vm = NULL;
    WAIT_UNTIL(ruby_vm_attach(builds, space, &subject.process->memory, &vm, &error) ==
               RUBY_ATTACHED);
    subject.facts = *ruby_vm_info(vm);
    ruby_vm_free(vm);
    ruby_build_cache_free(builds);
    elf_space_free(space);
    elf_cache_free(images);

    subject.reads = read_through(&subject, (struct faulty){0}, &subject.truth);
    cr_assert(has_stack(&subject.truth, "block in <main>:9;Kernel#sleep:0;"));
    cr_assert(has_stack(&subject.truth,
                        "Shop::Till.open:3;Fiber#resume:0;block in Shop::Till.open:3;"
                        "Shop::Till#park:2;Array#each:0;"
                        "block in Shop::Till#park:2;Kernel#sleep:0;"));
    return subject;
}

static void finish(struct subject *subject)
{
    fuzz_stacks_free(&subject->truth);
    process_close(subject->process);
}

static bool begins_a_true_stack(const struct subject *subject, const char *stack)
{
    vec_each (real, &subject->truth) {
        if (text_starts_with(*real, stack))
            return true;
    }
    return false;
}

TEST_ON(STRIPPED_RUBIES, faults, a_failed_read_gives_no_wrong_frame)
{
    struct subject subject = start(ruby);
    for (size_t failing = 1; failing <= subject.reads; failing++) {
        fuzz_stack_list stacks = {0};
        read_through(&subject, (struct faulty){.failing = failing}, &stacks);
        vec_each (stack, &stacks) {
            if (!begins_a_true_stack(&subject, *stack))
                test_fail("failing read %zu gave %s", failing, *stack);
        }
        fuzz_stacks_free(&stacks);
    }
    finish(&subject);
}

TEST_ON(STRIPPED_RUBIES, faults, garbage_is_survived)
{
    struct subject subject = start(ruby);
    size_t lost = 0;
    for (unsigned seed = 1; seed <= 300; seed++) {
        fuzz_stack_list stacks = {0};
        read_through(&subject, (struct faulty){.seed = seed}, &stacks);
        lost += stacks.count < subject.truth.count;
        fuzz_stacks_free(&stacks);
    }
    cr_expect_gt(lost, 0, "the garbage reached nothing that matters");
    finish(&subject);
}

TEST_ON(STRIPPED_RUBIES, faults, a_failed_read_gives_no_wrong_value)
{
    struct subject subject = start(ruby);
    fuzz_stack_list truth = {0};
    size_t reads = read_through(&subject, (struct faulty){.reads_values = true}, &truth);
    cr_assert(has_stack(&truth,
                        "[#<Shop::Till::Item name=:tea>,1180591620717411303424],:counts=>"
                        "{1=>0.5,2=>0.5,3=>0.5,4=>0.5,5=>0.5,6=>0.5,7=>0.5,8=>0.5,9=>0.5}}>"));
    for (size_t failing = 1; failing <= reads; failing++) {
        fuzz_stack_list lines = {0};
        read_through(&subject, (struct faulty){.failing = failing, .reads_values = true}, &lines);
        vec_each (line, &lines) {
            if (!has_stack(&truth, *line))
                test_fail("failing read %zu gave %s", failing, *line);
        }
        fuzz_stacks_free(&lines);
    }
    fuzz_stacks_free(&truth);
    finish(&subject);
}

TEST_ON(STRIPPED_RUBIES, faults, garbage_in_values_is_survived)
{
    struct subject subject = start(ruby);
    fuzz_stack_list truth = {0};
    read_through(&subject, (struct faulty){.reads_values = true}, &truth);
    size_t partly_read = 0;
    for (unsigned seed = 1; seed <= 300; seed++) {
        fuzz_stack_list lines = {0};
        read_through(&subject, (struct faulty){.seed = seed, .reads_values = true}, &lines);
        partly_read += lines.count > 0 && lines.count < truth.count;
        fuzz_stacks_free(&lines);
    }
    cr_expect_gt(partly_read, 0, "the garbage reached no value");
    fuzz_stacks_free(&truth);
    finish(&subject);
}

TEST_ON(STRIPPED_RUBIES, faults, garbage_in_the_heap_is_survived)
{
    struct subject subject = start(ruby);
    uint64_t objects = fuzz_heap_read(&subject.process->memory, &subject.facts);
    size_t changed = 0;
    cr_assert_gt(objects, 1000);
    for (unsigned seed = 1; seed <= 300; seed++) {
        struct faulty faulty = {{.read = read_faultily},
                                &subject.process->memory,
                                .seed = seed,
                                .failing = seed % 2 ? seed : 0};
        changed += fuzz_heap_read(&faulty.memory, &subject.facts) != objects;
    }
    cr_expect_gt(changed, 0, "the garbage reached nothing that matters");
    finish(&subject);
}

/* With RBSAMPLE_CORPUS set to a folder, this also leaves its input there. */
TEST_ON(STRIPPED_RUBIES, faults, a_copy_of_the_memory_reads_the_same)
{
    struct subject subject = start(ruby);
    struct fuzz_vm_header header = {.roots = subject.facts.roots};
    memcpy(header.version, subject.facts.version, sizeof header.version);
    byte_list tape = {0};
    fuzz_stack_list stacks = {0};
    append(&tape, &header, sizeof header);
    read_through(&subject, (struct faulty){.tape = &tape}, &stacks);
    read_through(&subject, (struct faulty){.tape = &tape, .reads_values = true}, &stacks);

    SCOPED_FREE char *layout = ruby_layout_print(&subject.facts.layout);
    cr_expect_eq(fuzz_layout_input((const uint8_t *)layout, strlen(layout), tape.items, tape.count),
                 subject.truth.count);
    if (getenv("RBSAMPLE_CORPUS")) {
        const char *path = test_format("%s/%s", getenv("RBSAMPLE_CORPUS"), header.version);
        SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        cr_expect(file_write_all(fd, tape.items, tape.count));
    }
    vec_free(&tape);
    fuzz_stacks_free(&stacks);
    finish(&subject);
}

static const uint8_t *read_file(const char *path, size_t *size)
{
    SCOPED_FD int fd = file_open_regular(AT_FDCWD, path);
    const uint8_t *bytes = test_keep(file_read_all(fd, SIZE_MAX, size));
    return bytes;
}

Test(faults, the_corpus_replays_with_every_layout)
{
    glob_t inputs;
    glob_t layouts;
    cr_assert_eq(glob(SOURCE_DIR "/tests/fuzz/corpus/vm/*", 0, NULL, &inputs), 0);
    cr_assert_eq(glob(SOURCE_DIR "/layouts/*/*.json", 0, NULL, &layouts), 0);
    for (char **input = inputs.gl_pathv; *input; input++) {
        size_t size;
        const uint8_t *bytes = read_file(*input, &size);
        size_t stacks = fuzz_vm_input(bytes, size);
        /* The program has four threads, and each is read with a stop and without. */
        cr_expect_eq(stacks, 8, "%s gave %zu stacks", *input, stacks);
        for (char **path = layouts.gl_pathv; *path; path++) {
            size_t length;
            const uint8_t *layout = read_file(*path, &length);
            cr_expect_leq(fuzz_layout_input(layout, length, bytes, size), stacks);
        }
    }
    globfree(&inputs);
    globfree(&layouts);
}
