/* PyTorch, through ATen: the ops that torch.nn.functional and autograd call. */
#include "tilepool.h"
extern "C" {
#include "tools/benchmark/flat_indices.h"
#include "tools/benchmark/framework.h"
}

#include <ATen/Parallel.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool2d_backward.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/avg_pool3d_backward.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/max_pool2d_with_indices_backward.h>
#include <ATen/ops/max_pool3d_with_indices.h>
#include <ATen/ops/max_pool3d_with_indices_backward.h>
#include <ATen/ops/mean.h>
#include <c10/util/accumulate.h>
#include <err.h>
#include <omp.h>
#include <sched.h>
#include <torch/headeronly/version.h>

/* LLVM's OpenMP has these, and GCC's omp.h does not. */
extern "C" int kmp_get_blocktime();
extern "C" void kmp_set_blocktime(int milliseconds);

namespace {

/* PyTorch pools a line as a plane of one row, and so it is described here. */
struct window {
    std::vector<int64_t> kernel, stride, pad, dilation;
    bool ceil_mode, counts_pad;
};

struct torch_runner : runner {
    problem job;
    operands data;
    window shape;
    at::Tensor input, output, indices;
    at::Tensor source; /* of a backward, which reads only its shape */
    at::Tensor
        returned; /* by an op that takes no output, or written in NCSP for one that needs it */
};

const int *thread_cpus;
int usual_spin_ms;

torch_runner &self_of(runner *base) { return *static_cast<torch_runner *>(base); }

std::optional<at::ScalarType> scalar_type(tp_type type) {
    switch (type) {
    case TP_F32: return at::kFloat;
    case TP_BF16: return at::kBFloat16;
    case TP_F16: return at::kHalf;
    case TP_S32: return at::kInt;
    case TP_S8: return at::kChar;
    case TP_U8: return at::kByte;
    default: return std::nullopt;
    }
}

at::Tensor wrap(const buffer &given, at::ScalarType type) {
    const tp_tensor &tensor = given.tensor;
    std::vector<int64_t> dims(tensor.dims, tensor.dims + tensor.rank);
    if (tensor.rank == 3) dims.insert(dims.begin() + 2, 1);
    if (tensor.layout == TP_NCSP) return at::from_blob(given.data, dims, type);
    std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
    return at::from_blob(given.data, dims, type).movedim(-1, 1);
}

window window_of(const problem &job) {
    const tp_pooling &pooling = job.pooling;
    const int axes = job.src.rank - 2;
    const auto list = [axes](const int64_t *values, int64_t for_row) {
        return axes == 1 ? std::vector{for_row, *values} : std::vector(values, values + axes);
    };
    return {list(pooling.kernel, 1),
            list(pooling.stride, 1),
            list(pooling.pad_begin, 0),
            list(pooling.dilation, 1),
            !std::equal(pooling.pad_begin, pooling.pad_begin + axes, pooling.pad_end),
            pooling.kind == TP_POOL_AVG_INCLUDE_PAD};
}

/* Its pads are alike at both ends, but for ceil mode, whose extra padding no average counts. */
bool has_window(const problem &job, const window &shape) {
    const tp_pooling &pooling = job.pooling;
    const tp_tensor result = problem_result(&job);
    for (int axis = 0; axis < job.src.rank - 2; axis++) {
        const int64_t size = job.src.dims[axis + 2], pad = pooling.pad_begin[axis],
                      stride = pooling.stride[axis];
        const int64_t room = size + 2 * pad - window_span(&pooling, axis);
        int64_t windows = (room + (shape.ceil_mode ? stride - 1 : 0)) / stride + 1;
        if (shape.ceil_mode && (windows - 1) * stride >= size + pad) windows--;
        if (room < 0 || windows != result.dims[axis + 2] || pad > pooling.kernel[axis] / 2)
            return false;
        if (pooling.kind != TP_POOL_MAX && pooling.dilation[axis] > 1) return false;
    }
    return !(shape.ceil_mode && shape.counts_pad);
}

bool has_average(const problem &job) {
    if (job.src.rank < 5) return traits_of(job.src.type).mantissa_bits > 0;
    return job.src.type == TP_F32 && std::equal(job.pooling.kernel, job.pooling.kernel + 3,
                                                job.src.dims + 2, std::less_equal());
}

/* With channels last, it indexes a plane of bytes with a signed byte. */
bool has_max(const problem &job) {
    const int64_t plane = c10::multiply_integers(job.src.dims + 2, job.src.dims + job.src.rank);
    if (job.src.layout != TP_NSPC || traits_of(job.src.type).bytes > 1) return true;
    return plane <= INT8_MAX;
}

/* On the CPU, max_pool2d and max_pool3d are these too, with the indices thrown away. */
void max_forward(runner *base) {
    torch_runner &self = self_of(base);
    const window &w = self.shape;
    (self.input.dim() == 4 ? at::max_pool2d_with_indices_out : at::max_pool3d_with_indices_out)(
        self.output, self.indices, self.input, w.kernel, w.stride, w.pad, w.dilation, w.ceil_mode);
}

void max_backward(runner *base) {
    torch_runner &self = self_of(base);
    const window &w = self.shape;
    (self.input.dim() == 4 ? at::max_pool2d_with_indices_backward_out
                           : at::max_pool3d_with_indices_backward_out)(
        self.output, self.input, self.source, w.kernel, w.stride, w.pad, w.dilation, w.ceil_mode,
        self.indices);
}

void average(runner *base) {
    torch_runner &self = self_of(base);
    const window &w = self.shape;
    at::Tensor &output = self.returned.defined() ? self.returned : self.output;
    if (self.job.direction == BACKWARD)
        (self.input.dim() == 4 ? at::avg_pool2d_backward_out : at::avg_pool3d_backward_out)(
            output, self.input, self.source, w.kernel, w.stride, w.pad, w.ceil_mode, w.counts_pad,
            std::nullopt);
    else
        (self.input.dim() == 4 ? at::avg_pool2d_out : at::avg_pool3d_out)(
            output, self.input, w.kernel, w.stride, w.pad, w.ceil_mode, w.counts_pad, std::nullopt);
    if (self.returned.defined()) self.output.copy_(self.returned);
}

void max_of_lines(runner *base) {
    torch_runner &self = self_of(base);
    const window &w = self.shape;
    self.returned.reset();
    self.returned =
        at::max_pool1d(self.input, w.kernel[1], w.stride[1], w.pad[1], w.dilation[1], w.ceil_mode);
}

/* What adaptive_avg_pool2d does for a result of 1x1. */
void mean_of_planes(runner *base) {
    static const int64_t axes[] = {2, 3, 4};
    torch_runner &self = self_of(base);
    at::mean_out(self.output, self.input,
                 at::IntArrayRef(axes, static_cast<size_t>(self.input.dim() - 2)), true);
}

struct op {
    void (*run)(runner *base);
    const char *name;
};

op choose_op(const problem &job, int variant) {
    const bool is_max = job.pooling.kind == TP_POOL_MAX,
               is_float = traits_of(job.src.type).mantissa_bits > 0;
    if (variant == SPECIAL_OP) {
        if (job.direction != FORWARD || !is_float) return {};
        if (is_max)
            return job.src.rank == 3 && job.src.layout == TP_NCSP ? op{max_of_lines, "max_pool1d"}
                                                                  : op{};
        return is_global(&job) ? op{mean_of_planes, "mean"} : op{};
    }
    if (!is_max) return has_average(job) ? op{average, "avg_pool"} : op{};
    if (job.direction != BACKWARD) return has_max(job) ? op{max_forward, "max_pool"} : op{};
    return is_float ? op{max_backward, "max_pool"} : op{};
}

int64_t *flat_of(const torch_runner &self) {
    return static_cast<int64_t *>(self.indices.data_ptr());
}

void collect(runner *base) {
    torch_runner &self = self_of(base);
    if (self.run == max_of_lines) self.output.copy_(self.returned.unsqueeze(2));
    if (self.job.direction == TRAINING)
        unflatten_indices(&self.job, flat_of(self), self.job.src.layout, &self.data.outputs[1]);
}

/* This module and PyTorch link LLVM's OpenMP, whose team is not that of oneDNN and the floor. */
void pin_team() {
#pragma omp parallel
    if (omp_get_thread_num() > 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(static_cast<size_t>(thread_cpus[omp_get_thread_num()]), &cpus);
        if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
            err(EXIT_FAILURE, "cannot bind a thread");
    }
}

void wake(runner * /*base*/) {
    kmp_set_blocktime(usual_spin_ms);
    pin_team();
}

/* The threads take up the new time in the next region. omp_pause_soft would leave them spinning. */
void rest(runner * /*base*/) {
    kmp_set_blocktime(0);
    pin_team();
}

void destroy(runner *base) { delete &self_of(base); }

void add_tensors(torch_runner &self, at::ScalarType type) {
    const bool is_backward = self.job.direction == BACKWARD;
    self.input = wrap(self.data.inputs[0], type);
    self.output = wrap(self.data.outputs[0], type);
    if (is_backward) self.source = at::empty_like(self.output);
    if (self.job.pooling.kind == TP_POOL_MAX)
        self.indices = at::empty_like(is_backward ? self.input : self.output, at::kLong).zero_();
    if (self.run == max_backward)
        flatten_indices(&self.job, &self.data.inputs[1], flat_of(self), self.job.src.layout);
    if (self.run == max_of_lines) self.input = self.input.squeeze(2);
    if (self.run == average && self.input.dim() == 5 && !self.output.is_contiguous())
        self.returned = self.output.contiguous();
}

runner *open_job(const problem *job, const operands *data, int variant) {
    const auto type = scalar_type(job->src.type);
    const op chosen = choose_op(*job, variant);
    const window shape = window_of(*job);
    if (!type || chosen.run == nullptr || !has_window(*job, shape)) return nullptr;
    auto *self = new torch_runner{{chosen.run, collect, destroy, "", false, wake, rest},
                                  *job,
                                  *data,
                                  shape,
                                  {},
                                  {},
                                  {},
                                  {},
                                  {}};
    snprintf(self->kernel, sizeof self->kernel, "%s", chosen.name);
    wake(self);
    add_tensors(*self, *type);
    rest(self);
    return self;
}

const char *start(int threads, const int *cpus) {
    thread_cpus = cpus;
    at::set_num_threads(threads);
    at::internal::lazy_init_num_threads();
    usual_spin_ms = kmp_get_blocktime();
    return "PyTorch " TORCH_VERSION;
}

} // namespace

const framework framework_module = {start, open_job};
