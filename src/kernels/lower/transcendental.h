/* Exponentials, logarithms and the smooth activations, on f32. Each keeps its relative error where
 * its result is tiny, and gives its limit at an infinity. docs/elementwise.md has their bounds. */
#ifndef TILEPOOL_KERNELS_LOWER_TRANSCENDENTAL_H
#define TILEPOOL_KERNELS_LOWER_TRANSCENDENTAL_H

#include "src/kernels/lower/formulas.h"

vec tpi_lower_exp(tpi_ir_builder *ir, vec x);
vec tpi_lower_log(tpi_ir_builder *ir, vec x);
vec tpi_lower_tanh(tpi_ir_builder *ir, vec x);
vec tpi_lower_sigmoid(tpi_ir_builder *ir, vec x);
vec tpi_lower_softplus(tpi_ir_builder *ir, vec x);
vec tpi_lower_gelu_erf(tpi_ir_builder *ir, vec x);
vec tpi_lower_gelu_tanh(tpi_ir_builder *ir, vec x);
vec tpi_lower_mish(tpi_ir_builder *ir, vec x);
vec tpi_lower_elu(tpi_ir_builder *ir, vec x, float alpha);
vec tpi_lower_swish(tpi_ir_builder *ir, vec x, float alpha);

/* e^(power * log x), for an x that is not negative. */
vec tpi_lower_positive_power(tpi_ir_builder *ir, vec x, double power);

#endif
