#include "src/graph/attachments.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "src/base/alloc.h"

struct tpi_attachments {
    atomic_long refcount;
    tpi_attachments *previous;
    alignas(TPI_CACHE_LINE) char data[];
};

void *tpi_attach(tpi_attachments **list, size_t bytes) {
    tpi_attachments *head = tpi_alloc_aligned(sizeof *head + bytes);
    if (!head) return NULL;
    atomic_init(&head->refcount, 1);
    head->previous = *list;
    *list = head;
    return head->data;
}

tpi_attachments *tpi_attachments_share(tpi_attachments *list) {
    if (list) list->refcount++;
    return list;
}

void tpi_attachments_release(tpi_attachments *list) {
    while (list && --list->refcount == 0) {
        tpi_attachments *previous = list->previous;
        tpi_free(list);
        list = previous;
    }
}
