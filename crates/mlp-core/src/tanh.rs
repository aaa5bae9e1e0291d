//! SIMD tanh from a Padé approximant of exp, with a single division.

use pulp::Simd;
use std::f64::consts::{LN_2, LOG2_E};

/// Magnitude above which tanh rounds to ±1.
const SATURATION: f64 = 20.0;
/// Adding 1.5 · 2⁵² rounds to an integer.
const ROUNDING_CONSTANT: f64 = 6_755_399_441_055_744.0;
/// Adding 2²⁰ + 1023 leaves a biased exponent in the low bits of the upper 32-bit word.
const EXPONENT_BIAS: f64 = 1_049_599.0;

/// The hyperbolic tangent of each lane.
///
/// With 2x = k ln 2 + 2r and Padé's [5/5] form exp(2r) = (P + Q) / (P − Q),
/// tanh x = ((2ᵏ − 1) P + (2ᵏ + 1) Q) / ((2ᵏ + 1) P + (2ᵏ − 1) Q). The error is below 1e-15.
#[inline(always)]
pub fn tanh<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let x =
        simd.min_f64s(simd.splat_f64s(SATURATION), simd.max_f64s(simd.splat_f64s(-SATURATION), x));
    let k = simd.sub_f64s(
        simd.mul_add_e_f64s(x, simd.splat_f64s(2.0 * LOG2_E), simd.splat_f64s(ROUNDING_CONSTANT)),
        simd.splat_f64s(ROUNDING_CONSTANT),
    );
    let r = simd.mul_add_e_f64s(k, simd.splat_f64s(-0.5 * LN_2), x);
    let r_squared = simd.mul_f64s(r, r);
    let p = simd.mul_add_e_f64s(r_squared, simd.splat_f64s(1.0 / 63.0), simd.splat_f64s(4.0 / 9.0));
    let p = simd.mul_add_e_f64s(r_squared, p, simd.splat_f64s(1.0));
    let q =
        simd.mul_add_e_f64s(r_squared, simd.splat_f64s(1.0 / 945.0), simd.splat_f64s(1.0 / 9.0));
    let q = simd.mul_f64s(r, simd.mul_add_e_f64s(r_squared, q, simd.splat_f64s(1.0)));
    let power = exp2_integer(simd, k);
    let (power_minus_one, power_plus_one) =
        (simd.sub_f64s(power, simd.splat_f64s(1.0)), simd.add_f64s(power, simd.splat_f64s(1.0)));
    simd.div_f64s(
        simd.mul_add_e_f64s(power_minus_one, p, simd.mul_f64s(power_plus_one, q)),
        simd.mul_add_e_f64s(power_plus_one, p, simd.mul_f64s(power_minus_one, q)),
    )
}

#[inline(always)]
fn exp2_integer<S: Simd>(simd: S, k: S::f64s) -> S::f64s {
    let biased = simd.add_f64s(k, simd.splat_f64s(EXPONENT_BIAS));
    if S::F64_LANES == 1 {
        // pulp's scalar level has one 32-bit lane, which cannot hold an f64.
        return simd.splat_f64s(f64::from_bits(simd.reduce_sum_f64s(biased).to_bits() << 20));
    }
    let shifted = simd.wrapping_dyn_shl_u32s(pulp::bytemuck::cast(biased), simd.splat_u32s(20));
    pulp::bytemuck::cast(shifted)
}
