//! `read FILE` parses every column as the command line would, for benches/peers/speed.py. It prints
//! the elapsed seconds and each numeric column's sum.

use anyhow::Context;
use hueless_table::{Kind, Table};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let path = std::env::args().nth(1).context("usage: read FILE")?;
    let start = std::time::Instant::now();
    let table = Table::read(path.as_ref(), &Default::default())?;
    let (numeric_columns, date_columns): (Vec<usize>, Vec<usize>) =
        (0..table.names().len()).partition(|&column| table.kind(column) == Kind::Number);
    table.prepare_numbers(&numeric_columns);
    let column_values: Vec<_> =
        numeric_columns.iter().map(|&column| table.numbers(column)).collect::<Result<_, _>>()?;
    date_columns.iter().try_for_each(|&column| table.times(&[column]).map(drop))?;
    println!("{}", start.elapsed().as_secs_f64());
    column_values.iter().for_each(|values| println!("{}", values.iter().sum::<f64>()));
    Ok(())
}
