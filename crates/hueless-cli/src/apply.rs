//! Arguments and steps shared by the commands that apply a saved model to data.

use crate::arguments::ReadArgs;
use crate::files::{check_output_paths, read_table, to_input_error};
use crate::output_table::OutputTable;
use crate::print_to_stderr;
use hueless::{Model, Result, Table, Warning};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Model file saved by `hueless fit -o`
    pub model: PathBuf,
    /// CSV or xlsx file, or - for standard input
    pub data: PathBuf,
    /// Output file [default: standard output]
    #[arg(short, long = "out", value_name = "CSV")]
    pub output: Option<PathBuf>,
    /// Confidence level of the intervals
    #[arg(long, default_value_t = 0.95)]
    pub level: f64,
    #[command(flatten)]
    pub read_args: ReadArgs,
}

pub fn load_model(model: &Path, output: Option<&PathBuf>) -> Result<Model> {
    check_output_paths(&[output], &[model])?;
    Model::load(model).map_err(to_input_error)
}

impl ApplyArgs {
    /// Checks that the output file and `other_outputs` are writable, then loads the model.
    pub fn load_model(&self, other_outputs: &[Option<&PathBuf>]) -> Result<Model> {
        check_output_paths(
            &[&[self.output.as_ref()], other_outputs].concat(),
            &[&self.data, &self.model],
        )?;
        load_model(&self.model, None)
    }

    pub fn read_data(&self, model: &Model) -> Result<Table> {
        read_table(&self.data, &self.read_args.merge_with(model.read_options()))
    }

    pub fn write_results(
        &self,
        output_table: &OutputTable<'_>,
        warnings: &[Warning],
    ) -> Result<()> {
        output_table.write(self.output.as_ref())?;
        warnings.iter().for_each(|warning| print_to_stderr(format_args!("note: {warning}")));
        Ok(())
    }
}
