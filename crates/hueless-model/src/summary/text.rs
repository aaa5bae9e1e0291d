//! The layout of the printed summary: the results, followed by the method.

use super::Summary;
use crate::formatting::{write_paragraph, write_table};
use std::fmt::{self, Formatter};

/// Writes a blank line and the table `rows`, unless it has only a header.
fn write_nonempty_table(formatter: &mut Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    if rows.len() > 1 {
        writeln!(formatter)?;
        write_table(formatter, rows, 1)?;
    }
    Ok(())
}

/// The alternate form, `{:#}`, adds the cross-validation and autocorrelation tables.
impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write_paragraph(formatter, "", &self.describe_data())?;
        writeln!(formatter, "\n{}", self.accuracy_title())?;
        write_table(formatter, &self.tabulate_accuracy(), 1)?;
        for details in &self.details {
            let effects = self.tabulate_effects(&details.name);
            if effects.len() > 1 {
                writeln!(formatter)?;
                let title = if self.uses_memory { "Steady-state effects" } else { "Effects" };
                write_paragraph(formatter, "", &format!("{title} on {}", details.name))?;
                write_table(formatter, &effects, 1)?;
            }
            let sentences =
                [self.describe_turning_points(&details.name), details.describe_structure()]
                    .concat();
            if !sentences.is_empty() {
                writeln!(formatter)?;
                write_paragraph(formatter, "  ", &sentences.join(" "))?;
            }
            write_nonempty_table(formatter, &details.tabulate_random_intercepts())?;
        }
        writeln!(formatter)?;
        for warning in &self.warnings {
            write_paragraph(formatter, "Warning: ", warning)?;
        }
        writeln!(formatter, "{}\n\nMethod", self.describe_usability())?;
        for (output, details) in self.details.iter().enumerate() {
            let method =
                format!("{}: {} {}", details.name, details.verdict, self.describe_noise(output));
            write_paragraph(formatter, "  ", &method)?;
            if formatter.alternate() {
                write_nonempty_table(formatter, &details.tabulate_cross_validation())?;
                write_nonempty_table(formatter, &details.tabulate_autocorrelations())?;
                writeln!(formatter)?;
            }
        }
        write_paragraph(formatter, "  ", &self.describe_convergence())
    }
}
