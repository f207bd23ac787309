/* A software perf event, with the smallest ring that can say where each fault was. */
#include "rbsample/target/ptrace/page_faults.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/ptrace/watchpoint.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RING_PAGES = 2 /* with the header */
};

static size_t ring_size(void)
{
    return RING_PAGES * (size_t)getpagesize();
}

bool fault_counter_open(struct fault_counter *counter, pid_t tid, uint64_t period)
{
    struct perf_event_attr wanted = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof wanted,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
    };
    *counter = (struct fault_counter){
        .fd = (int)syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)};
    if (counter->fd < 0)
        return false;
    void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, counter->fd, 0);
    counter->ring = ring == MAP_FAILED ? NULL : ring;
    if (counter->ring && watchpoint_route_signal(counter->fd, tid) &&
        ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
        return true;
    fault_counter_close(counter);
    return false;
}

void fault_counter_close(struct fault_counter *counter)
{
    if (counter->ring)
        munmap(counter->ring, ring_size());
    counter->ring = NULL;
    fd_release(&counter->fd);
}

void fault_counter_set_period(struct fault_counter *counter, uint64_t period)
{
    ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period);
}

static const uint8_t *ring_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
    return (const uint8_t *)ring + ring->data_offset + position % ring->data_size;
}

bool fault_counter_take(struct fault_counter *counter, struct page_fault *fault)
{
    struct perf_event_mmap_page *ring = counter->ring;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    bool is_found = false;
    /* A record may wrap round the ring, but none of its words does. */
    for (uint64_t at = ring->data_tail; at < head; at += header.size) {
        memcpy(&header, ring_at(ring, at), sizeof header);
        if (header.size == 0)
            break;
        if (header.type != PERF_RECORD_SAMPLE)
            continue;
        *fault = (struct page_fault){.pc = memory_word_at(ring_at(ring, at + 8)),
                                     .address = memory_word_at(ring_at(ring, at + 16)),
                                     .is_fresh = memory_word_at(ring_at(ring, at + 24)) == 0};
        is_found = true;
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    return is_found;
}
