//! Property tests: valid tables round-trip, and corrupt input neither panics nor inflates the
//! table.

use hueless_table::{Column, ReadOptions, Table};
use proptest::collection::vec;
use proptest::prelude::{ProptestConfig, Strategy, any, prop_assert_eq, proptest};
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::workbooks::{DATA, build_workbook};
use crate::{get_values, read_with_columns};

const FUZZ_TOKENS: &str = ",~,~,~;~\t~ ~\n~\n~\n~\r~\"~\"~#~1~0~23~.~-~e~:~/~T~Z~+~x~é~\u{feff}~\0~NA~Total~sep=~2024-03-15~01/02/03~18:30~Mar~1e999~99999999~-9999~1,234~(~)~pm~Q~年";

/// Calls every accessor of the table in `file`. Returns whether the file was readable.
fn exercise_all_methods(file: Vec<u8>, rng: &mut ChaCha8Rng) -> bool {
    let formats =
        [None, None, None, Some("year-first"), Some("excel"), Some("%Y"), Some("%s"), Some("%")];
    let options = ReadOptions {
        columns: Vec::from_iter(rng.random_bool(0.5).then(|| "t,x".into())),
        time_format: formats.choose(rng).unwrap().map(String::from),
        ..ReadOptions::default()
    };
    let (byte_count, text) = (file.len(), String::from_utf8_lossy(&file).into_owned());
    let Ok(table) = Table::from_bytes(file, &options) else {
        return false;
    };
    assert!(table.row_count() <= byte_count, "{text:?}");
    assert!((1..=byte_count + 1).contains(&table.names().len()), "{text:?}");
    for (column, name) in table.names().iter().enumerate() {
        if let Ok(index) = table.find(name) {
            assert_eq!(index, column, "{text:?}");
        }
        if let Ok(labels) = table.labels(column) {
            assert_eq!(labels.codes.len(), table.row_count(), "{text:?}");
        }
        let _ = (table.kind(column), table.format_location(table.row_count() - 1));
        let numbers = table.numbers(column).map(|numbers| numbers.into_owned());
        let times = [&[column][..], &[0, column]]
            .map(|columns| table.times(columns).map(|times| times.values));
        for values in times.into_iter().chain([numbers]).flatten() {
            assert_eq!(values.len(), table.row_count());
            assert!(!values.iter().any(|value| value.is_infinite()), "{text:?}");
        }
    }
    true
}

fn corrupt(file: &str, rng: &mut ChaCha8Rng) -> Vec<u8> {
    let tokens: Vec<&str> = FUZZ_TOKENS.split('~').collect();
    let mut file = file.as_bytes().to_vec();
    for _ in 0..rng.random_range(1..if file.is_empty() { 40 } else { 5 }) {
        let start = rng.random_range(0..=file.len());
        let end = file.len().min(start + rng.random_range(0..2));
        file.splice(start..end, tokens.choose(rng).unwrap().bytes());
    }
    file
}

#[test]
fn corrupt_text_does_not_panic() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let files = [
        "",
        "Title\nd;t;x\n13/03/2024;18.00.00;1,5\n14/03/2024;19.00.00;-200\n",
        "t,\"x\"\n2024-03-15T10:00:00+01:00,\"1\"\n2024-03-16T10:00:00Z,2.5\n",
    ];
    let readable = (0..9000)
        .filter(|round| exercise_all_methods(corrupt(files[round % 3], &mut rng), &mut rng));
    let readable_count = readable.count();
    assert!(readable_count > 2000, "{readable_count}");
}

#[test]
fn corrupt_workbook_does_not_panic() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let readable = (0..600).filter(|round| {
        let mut file =
            build_workbook(&[("Data", &String::from_utf8_lossy(&corrupt(DATA, &mut rng)))]);
        if round % 3 == 0 {
            let index = rng.random_range(0..file.len());
            file[index] = rng.random();
        }
        exercise_all_methods(file, &mut rng)
    });
    let readable_count = readable.count();
    assert!(readable_count > 30, "{readable_count}");
}

fn seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Generates columns of equal length, in which only the first row is never missing.
fn generate_columns() -> impl Strategy<Value = Vec<Vec<Option<f64>>>> {
    let value = || (-90_000..90_000).prop_map(|cents: i32| f64::from(cents) / 100.0);
    let column = move |row_count: usize| {
        let tail = vec(proptest::option::weighted(0.8, value()), row_count - 1);
        (value(), tail).prop_map(|(first, tail)| [vec![Some(first)], tail].concat())
    };
    (1..12usize).prop_flat_map(move |row_count| vec(column(row_count), 1..6))
}

proptest! {
    #![proptest_config(seeded_config(1500))]

    #[test]
    fn written_table_round_trips(
        columns in generate_columns(),
        delimiter in select(&[",", ";", "\t", " "][..]),
        line_ending in select(&["\n", "\r\n", "\r"][..]),
        preamble in select(&["", "A title\n", "Logger 7\n\n"][..]),
        key_style in 0..3usize,
        (prefers_decimal_comma, prefers_na) in any::<(bool, bool)>(),
    ) {
        let separator = if delimiter != "," && prefers_decimal_comma { "," } else { "." };
        let missing_token = if delimiter == " " || prefers_na { "NA" } else { "" };
        let format_value = |value: f64| value.to_string().replace('.', separator);
        let mut file = format!("{preamble}key");
        file.extend((0..columns.len()).map(|index| format!("{delimiter}x{index}")));
        for row in 0..columns[0].len() {
            let keys = [format!("{row}"), format!("2024-03-{}", row + 10), format!("s{}", row % 2)];
            file += line_ending;
            file += &keys[key_style];
            for column in &columns {
                file += delimiter;
                file += &column[row].map_or(missing_token.into(), format_value);
            }
        }
        let table =
            read_with_columns("x0", &*file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        prop_assert_eq!(table.names().len(), columns.len() + 1, "{:?}", file);
        prop_assert_eq!(&table.names()[0], "key", "{:?}", file);
        for (index, expected) in columns.iter().enumerate() {
            prop_assert_eq!(&get_values(&table, &format!("x{index}")), expected, "{:?}", file);
        }
    }
}

/// Generates up to nine characters, mostly digits. `/` and `:` are adjacent to the digits in ASCII.
fn generate_decimal_text() -> impl Strategy<Value = String> {
    let alphabet: Vec<char> = "01234567890123456789012345678999.../:é".chars().collect();
    vec(select(alphabet), 0..10).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(seeded_config(200_000))]

    #[test]
    fn short_decimals_match_std_parse_exactly(text in generate_decimal_text()) {
        let column = Column::Text(vec![Some(text.clone()), Some("7".into())]);
        let table = Table::from_columns(vec![("x".into(), column)]).unwrap();
        let number = table.numbers(0).ok().map(|values| values[0]).filter(|value| !value.is_nan());
        // Several points may be thousands separators, which `str::parse` rejects.
        if text.matches('.').count() < 2 {
            prop_assert_eq!(number, text.parse().ok());
        }
    }
}
