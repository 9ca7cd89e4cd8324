/* The search among many ports, against comparing every pair. */
#include <criterion/criterion.h>

#include "src/base/overlap.h"
#include "src/plan/aliasing.h"
#include "tests/support/suite.h"

enum { MAX_PORTS = 400, RANK = 4 };

typedef struct {
    int count;
    tpi_port ports[MAX_PORTS];
    char *addresses[MAX_PORTS];
} bound_ports;

static _Alignas(8) char memory[1 << 20];

static void add_port(random_source *random, bound_ports *self, const tp_tensor *view, char *data) {
    if (self->count == MAX_PORTS) return;
    const int at = (int)random_int(random, 0, self->count);
    self->ports[self->count] = self->ports[at];
    self->addresses[self->count++] = self->addresses[at];
    tpi_port *port = &self->ports[at];
    cr_assert_eq(tpi_tensor_import(view, &port->tensor), TP_OK, "%s", tp_last_error());
    port->bytes = tpi_tensor_span(&port->tensor);
    port->output = random_percent(random, 70);
    self->addresses[at] = data;
}

/* Cuts a tensor into a grid of blocks or of combs, and adds most of them. Returns its end. */
static char *add_parts(random_source *random, bound_ports *self, char *data) {
    tp_tensor part = {RANDOM_PICK(random, tp_type, TP_U8, TP_F32), TP_STRIDED, .rank = RANK};
    const int64_t size = tpi_type_bytes(part.type), innermost = random_int(random, 0, RANK - 1);
    int64_t parts[RANK], steps[RANK], total = 1, elements = 1;
    data += -(uintptr_t)data & (uintptr_t)(size - 1);
    for (int i = 0; i < RANK; i++) {
        const int64_t axis = (innermost + i) % RANK;
        const bool is_comb = random_percent(random, 20);
        parts[axis] = RANDOM_PICK(random, int64_t, 1, 1, 2, 3, 5);
        part.dims[axis] = random_int(random, 1, 3);
        part.strides[axis] = elements * (is_comb ? parts[axis] : 1);
        steps[axis] = elements * (is_comb ? 1 : part.dims[axis]);
        elements *= parts[axis] * part.dims[axis];
        total *= parts[axis];
    }
    for (int64_t i = 0; i < total; i++) {
        int64_t offset = 0, rest = i;
        for (int axis = 0; axis < RANK; rest /= parts[axis++])
            offset += rest % parts[axis] * steps[axis];
        if (random_percent(random, 90)) add_port(random, self, &part, data + offset * size);
    }
    return data + elements * size;
}

static tpi_alias first_pair(const bound_ports *self) {
    for (int a = 0; a < self->count; a++) {
        for (int b = 0; self->ports[a].output && b < self->count; b++) {
            if ((b > a || !self->ports[b].output) &&
                tpi_views_overlap(&self->ports[a].tensor, self->addresses[a],
                                  &self->ports[b].tensor, self->addresses[b]))
                return (tpi_alias){a, b};
        }
    }
    return (tpi_alias){self->count, self->count};
}

Test(aliasing, finds_the_pair_that_comparing_all_pairs_does) {
    static bound_ports self;
    static tpi_port_key keys[MAX_PORTS];
    random_source random = {.state = 1};
    const int cases = scaled(3000);
    int verdicts[2] = {0};
    for (int i = 0; i < cases; i++) {
        self.count = 0;
        char *const begin = memory + 256, *end = begin + random_int(&random, 0, 255);
        for (int64_t left = random_int(&random, 1, 3); left > 0; left--)
            end = add_parts(&random, &self, end);
        if (random_percent(&random, 25)) {
            const tp_tensor dense = {TP_U8, .rank = 3, .dims = {random_int(&random, 0, 2), 1, 3}};
            add_port(&random, &self, &dense, begin + random_int(&random, 0, end - begin));
        }
        for (int64_t left = random_int(&random, -2, 2); left > 0 && self.count > 0; left--) {
            const int64_t moved = random_int(&random, 0, self.count - 1);
            self.addresses[moved] +=
                random_int(&random, -9, 9) * tpi_type_bytes(self.ports[moved].tensor.type);
        }
        const tpi_alias got = tpi_find_alias(self.ports, self.addresses, self.count, keys);
        const tpi_alias wanted = first_pair(&self);
        if (got.output != wanted.output || got.other != wanted.other) {
            cr_assert_fail("case %d: ports %d and %d, not %d and %d", i, got.output, got.other,
                           wanted.output, wanted.other);
        }
        verdicts[wanted.output < self.count] += self.count > TPI_FEW_PORTS;
    }
    cr_expect(verdicts[0] > cases / 8 && verdicts[1] > cases / 8, "%d apart, and %d overlapping",
              verdicts[0], verdicts[1]);
}
