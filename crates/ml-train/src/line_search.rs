//! A strong-Wolfe line search (Nocedal & Wright 2006, algorithms 3.5 and 3.6).

use faer::Col;

const SUFFICIENT_DECREASE: f64 = 1e-4;
const MAX_TRIALS: usize = 30;

/// A point with its cost and gradient.
#[derive(Clone, Debug)]
pub struct EvaluatedPoint {
    pub position: Col<f64>,
    pub cost: f64,
    pub gradient: Col<f64>,
}

#[derive(Clone, Copy)]
struct Trial {
    step: f64,
    cost: f64,
    derivative: f64,
}

/// Returns the minimizer of the cubic interpolant of two trials, or NaN if it has none.
fn minimize_cubic(a: Trial, b: Trial) -> f64 {
    let d1 = a.derivative + b.derivative - 3.0 * (a.cost - b.cost) / (a.step - b.step);
    let d2 = (d1 * d1 - a.derivative * b.derivative).sqrt().copysign(b.step - a.step);
    b.step - (b.step - a.step) * (b.derivative + d2 - d1) / (b.derivative - a.derivative + 2.0 * d2)
}

/// Searches along `direction` until the directional derivative's magnitude has fallen to
/// `curvature_constant` times its initial value. Returns the best point with sufficient decrease,
/// and its step length. Where `objective` returns `None`, the search backtracks.
pub fn search_line(
    objective: &mut impl FnMut(Col<f64>) -> Option<EvaluatedPoint>,
    start: &EvaluatedPoint,
    direction: &Col<f64>,
    mut step: f64,
    curvature_constant: f64,
) -> Option<(EvaluatedPoint, f64)> {
    let origin =
        Trial { step: 0.0, cost: start.cost, derivative: start.gradient.transpose() * direction };
    let (mut low, mut high, mut best) = (origin, None::<Trial>, None);
    for _ in 0..MAX_TRIALS {
        let point = objective(&start.position + direction * step)
            .filter(|point| point.cost.is_finite() && point.gradient.is_all_finite());
        let trial = match &point {
            Some(point) => {
                Trial { step, cost: point.cost, derivative: point.gradient.transpose() * direction }
            }
            None => Trial { step, cost: f64::INFINITY, derivative: f64::NAN },
        };
        let previous_low = low;
        if trial.cost > origin.cost + SUFFICIENT_DECREASE * step * origin.derivative
            || trial.cost >= low.cost
        {
            high = Some(trial);
        } else {
            best = point.map(|point| (point, step));
            if trial.derivative.abs() <= -curvature_constant * origin.derivative {
                break;
            }
            if trial.derivative * (step - low.step) > 0.0 {
                high = Some(low);
            }
            low = trial;
        }
        step = match high {
            None => {
                let extrapolated = minimize_cubic(previous_low, low);
                if extrapolated > step {
                    extrapolated.clamp(1.5 * step, 10.0 * step)
                } else {
                    4.0 * step
                }
            }
            Some(high) => {
                let fraction = (minimize_cubic(low, high) - low.step) / (high.step - low.step);
                low.step
                    + (high.step - low.step)
                        * if fraction.is_nan() { 0.25 } else { fraction.clamp(0.05, 0.9) }
            }
        };
        if -origin.derivative * (step - low.step).abs() <= f64::EPSILON * origin.cost.abs() {
            break;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::col;

    fn run_search(
        initial_step: f64,
        cost: impl Fn(f64) -> Option<(f64, f64)>,
    ) -> (Option<f64>, usize) {
        let mut call_count = 0;
        let evaluate_point = |position: Col<f64>| {
            cost(position[0]).map(|(cost, derivative)| EvaluatedPoint {
                position,
                cost,
                gradient: col![derivative],
            })
        };
        let mut counting_objective = |position| {
            call_count += 1;
            evaluate_point(position)
        };
        let result = search_line(
            &mut counting_objective,
            &evaluate_point(col![0.0]).unwrap(),
            &col![1.0],
            initial_step,
            0.1,
        );
        (result.map(|(_, step)| step), call_count)
    }

    fn evaluate_parabola(x: f64) -> Option<(f64, f64)> {
        Some(((x - 3.0).powi(2), 2.0 * (x - 3.0)))
    }

    #[test]
    fn satisfies_wolfe_conditions_from_any_initial_step() {
        for initial_step in [1e-6, 1.0, 5.0, 1e6] {
            let (step, call_count) = run_search(initial_step, evaluate_parabola);
            assert!(
                (step.unwrap() - 3.0).abs() <= 0.3 && call_count <= 9,
                "{initial_step}: {step:?} in {call_count}"
            );
        }
    }

    #[test]
    fn backtracks_when_objective_fails() {
        let (step, _) = run_search(1e3, |x| if x > 4.0 { None } else { evaluate_parabola(x) });
        assert!((step.unwrap() - 3.0).abs() <= 0.3, "{step:?}");
        let (step, _) =
            run_search(1.0, |x| if x > 0.5 { Some((f64::NAN, 0.0)) } else { evaluate_parabola(x) });
        assert!((0.4..=0.5).contains(&step.unwrap()), "{step:?}");
    }

    #[test]
    fn returns_none_for_inconsistent_gradient() {
        let (step, call_count) = run_search(1.0, |x| Some((1.0 + x, -1.0)));
        assert!(step.is_none() && call_count <= MAX_TRIALS, "{step:?} in {call_count}");
    }
}
