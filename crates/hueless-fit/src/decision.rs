//! Logs the fit's decisions as `tracing` events, each with its statistic, threshold and outcome.

/// Logs `decision` and returns `outcome`.
pub fn log_decision(decision: &str, statistic: f64, threshold: f64, outcome: bool) -> bool {
    tracing::debug!(statistic, threshold, outcome, "{decision}");
    outcome
}

/// Logs `decision`, and returns whether `statistic > threshold`.
pub fn decide_above(decision: &str, statistic: f64, threshold: f64) -> bool {
    log_decision(decision, statistic, threshold, statistic > threshold)
}

/// Logs `decision`, and returns whether `statistic < threshold`.
pub fn decide_below(decision: &str, statistic: f64, threshold: f64) -> bool {
    log_decision(decision, statistic, threshold, statistic < threshold)
}

/// Returns whether all `preconditions` of `mechanism` are met, and logs the first that is not.
pub fn check_preconditions<const N: usize>(
    mechanism: &str,
    preconditions: [(&str, bool); N],
) -> bool {
    let unmet = preconditions.iter().find(|(_, is_met)| !is_met);
    if let Some((requires, _)) = unmet {
        tracing::debug!(requires, "skip {mechanism}");
    }
    unmet.is_none()
}

/// Enters the span of a stage. The span has no parent, because rayon's work stealing would nest it
/// under whichever span the thread happens to be waiting in.
macro_rules! enter_stage {
    ($($span:tt)+) => {
        let _span = tracing::info_span!(parent: None, $($span)+).entered();
    };
}
pub(crate) use enter_stage;
