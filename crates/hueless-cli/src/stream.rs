//! `--follow` and `--state`: streaming input, and state that persists between runs.

use crate::apply::ApplyArgs;
use crate::files::{is_stdio, to_input_error};
use crate::{print_to_stderr, row_tables};
use hueless::formatting::format_count;
use hueless::{Error, Model, ReadOptions, Result, RowResults, Stream, StreamReader, Table};
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

/// Maximum number of distinct warnings in a stream. Each is printed once.
const MAX_WARNING_KINDS: usize = 100;

type ProcessRows<'a> = &'a dyn Fn(&mut Stream<'_>, &Table) -> Result<RowResults>;

#[derive(clap::Args)]
pub struct StreamArgs {
    /// Stream the input, and write each row's result as soon as the row arrives
    #[arg(long, conflicts_with = "output")]
    follow: bool,
    /// Resume from this state file if it exists, and save the updated state to it
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
}

/// Processes `table`. If that fails, bisects it to process the rows before the first invalid one.
fn process_valid_prefix(
    stream: &mut Stream<'_>,
    table: Table,
    process: ProcessRows<'_>,
    processed: &mut Vec<(Table, RowResults)>,
) -> Result<()> {
    match process(stream, &table) {
        Ok(results) => processed.push((table, results)),
        Err(error) if table.row_count() == 1 => return Err(error),
        Err(_) => {
            let middle = table.row_count() / 2;
            for half in [0..middle, middle..table.row_count()] {
                process_valid_prefix(
                    stream,
                    table.select_rows(&Vec::from_iter(half), None)?,
                    process,
                    processed,
                )?;
            }
        }
    }
    Ok(())
}

fn open_stream_reader(args: &ApplyArgs, model: &Model) -> Result<StreamReader> {
    // A streamed row may omit the outputs and sometimes the time, but never the inputs.
    let columns = &model.options().columns;
    let names = if columns.inputs.is_empty() { &columns.time } else { &columns.inputs };
    let options =
        args.read_args.merge_with(ReadOptions { columns: names.clone(), ..model.read_options() });
    if is_stdio(&args.data) {
        return Ok(StreamReader::new(io::stdin(), &options)?);
    }
    let file = std::fs::File::open(&args.data)
        .map_err(|error| to_input_error(Error::io("read", &args.data, error)))?;
    Ok(StreamReader::new(file, &options)?)
}

impl StreamArgs {
    pub fn is_enabled(&self) -> bool {
        self.follow || self.state.is_some()
    }

    fn open_stream<'a>(&self, model: &'a Model) -> Result<Stream<'a>> {
        let Some(path) = self.state.as_ref().filter(|path| path.exists()) else {
            return Ok(model.stream());
        };
        let stream = model.resume(path).map_err(to_input_error)?;
        print_to_stderr(format_args!(
            "note: resuming after {}",
            format_count(stream.row_count(), "row")
        ));
        Ok(stream)
    }

    fn save_state(&self, stream: &mut Stream<'_>) -> Result<()> {
        self.state.iter().try_for_each(|path| stream.save(path))
    }

    pub fn run(&self, args: &ApplyArgs, process: ProcessRows<'_>) -> Result<()> {
        if self.state.as_ref().is_some_and(|path| is_stdio(path)) {
            return Err(Error::input("--state must be a file path, got -"));
        }
        let model = args.load_model(&[self.state.as_ref()])?;
        let columns = &model.options().columns;
        let mut stream = self.open_stream(&model)?;
        if !self.follow {
            let table = args.read_data(&model)?;
            let results = process(&mut stream, &table)?;
            args.write_results(
                &row_tables::build_results_table(columns, &table, &results),
                results.warnings(),
            )?;
            return self.save_state(&mut stream);
        }

        let mut reader = open_stream_reader(args, &model)?;
        let mut stdout = io::stdout().lock();
        let mut needs_header = true;
        let mut reported_kinds = HashSet::new();
        while let Some(table) = reader.next_table()? {
            let mut processed = Vec::new();
            let result = process_valid_prefix(&mut stream, table, process, &mut processed);
            // Save before writing, so that the state includes every row whose result has been
            // emitted.
            if !processed.is_empty() {
                self.save_state(&mut stream)?;
            }
            for (table, results) in &processed {
                let output_table = row_tables::build_results_table(columns, table, results);
                match output_table
                    .write_to(&mut stdout, std::mem::take(&mut needs_header))
                    .and_then(|()| stdout.flush())
                {
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                    write_result => write_result
                        .map_err(|error| Error::io("write", "standard output".as_ref(), error))?,
                }
                for warning in results.warnings() {
                    let kind = warning.message().replace(
                        |character: char| character.is_ascii_digit() || character == 's',
                        "",
                    );
                    if reported_kinds.len() < MAX_WARNING_KINDS && reported_kinds.insert(kind) {
                        print_to_stderr(format_args!("note: {warning}"));
                    }
                }
            }
            result?;
        }
        Ok(())
    }
}
