//! Jobs of many shapes over rows of key, tag and value: `shapes JOB IN OUT`.
//!
//! `shape_peers.py` has the same jobs for DuckDB and Polars. As their planners do, each job parses
//! only the columns that it uses.

use std::cmp::Reverse;

use mapfold::prelude::*;
use mapfold::{Emitter, Job, Line, Mapped, Output, Records, Value};

#[derive(Data)]
struct Row<'a> {
    key: &'a str,
    value: i64,
}

/// Maps each line's key and value.
fn map_rows<K: Data, V: Value>(
    job: Job,
    input: &str,
    map: impl Fn(&str, i64, &mut Emitter<K, V>) + Send + Sync + 'static,
) -> Mapped<K, V> {
    job.map(lines(input), move |line, out| {
        let [key, _, value] = line.columns('\t')?;
        map(key, integer(value)?, out);
        Ok(())
    })
}

fn sum_records(job: Job, rows: Records<Row<'static>>) -> Mapped<String, Sum> {
    job.map(rows, |row, out| out.emit(row.key, Sum(row.value)))
}

fn sum_by_number(job: Job, input: &str) -> Mapped<u64, Sum> {
    job.map(lines(input), |line, out| {
        let [key, _, value] = line.columns('\t')?;
        out.emit(integer::<u64>(key)?, Sum(integer(value)?));
        Ok(())
    })
}

fn sum_by_pair(line: Line, out: &mut Emitter<(String, u32), Sum>) -> TaskResult {
    let [key, tag, value] = line.columns('\t')?;
    out.emit((key, integer::<u32>(tag)?), Sum(integer(value)?));
    Ok(())
}

fn distinct(job: Job, input: &str, output: String) -> Output {
    job.map(lines(input), |line, out| {
        out.emit(line.cut('\t')?.0, Count(1));
        Ok(())
    })
    .reduce(|key, _, out| out.emit(key, ()))
    .write(output)
}

fn join(job: Job, input: &str, output: String) -> Output {
    map_rows(job, input, |key, value, out| out.emit(key, value))
        .join(lines(format!("{input}.names")), |line, out| {
            let (key, name) = line.cut('\t')?;
            out.emit(key, name);
            Ok(())
        })
        .reduce(|key, values, names, out| {
            for name in names {
                values.clone().for_each(|value| out.emit(key, (name, value)));
            }
        })
        .write(output)
}

fn filter(job: Job, input: &str, output: String) -> Output {
    job.map_only(lines(input), |line, out| {
        let [_, tag, _] = line.columns('\t')?;
        if integer::<u32>(tag)? < 10 {
            out.emit(line, ());
        }
        Ok(())
    })
    .write(output)
}

/// Five rounds over links from key to value, in whole numbers.
fn pagerank(flow: &Flow, job: Job, input: &str, output: String) -> Output {
    let links = job
        .map(lines(input), |line, out| {
            let [page, _, target] = line.columns('\t')?;
            out.emit(integer::<i64>(page)?, integer::<i64>(target)?);
            Ok(())
        })
        .reduce(|page, targets, out| out.emit(page, targets))
        .dataset();
    let mut ranks =
        flow.job("start").map_only(links, |(page, _), out| out.emit(page, 1_000_000i64)).dataset();
    for round in 0..5 {
        ranks = flow
            .job(format!("round-{round}"))
            .map(ranks, |(page, rank), out| out.emit(page, rank))
            .join(links, |(page, targets), out| out.emit(page, targets))
            .reduce(|_, ranks, targets, out| {
                for (rank, targets) in ranks.zip(targets) {
                    let share = rank / targets.len() as i64;
                    targets.for_each(|target| out.emit(target, share));
                }
            })
            .then(|(target, share), out| out.emit(target, Sum(share)))
            .reduce(|page, Sum(received), out| out.emit(page, 150_000 + received * 85 / 100))
            .dataset();
    }
    flow.job("save").map_only(ranks, |(page, rank), out| out.emit(page, rank)).write(output)
}

fn main() -> std::process::ExitCode {
    mapfold::main(|flow| {
        let [name, input, output] = ["job", "input", "output"].map(|name| flow.arg(name));
        let job = flow.job(&name);
        match (name.as_str(), input.rsplit('.').next()) {
            ("sum", Some("csv")) => sum_records(job, mapfold::csv(&input)).write(output),
            ("sum", Some("jsonl")) => sum_records(job, mapfold::jsonl(&input)).write(output),
            ("sum", Some("parquet")) => sum_records(job, mapfold::parquet(&input)).write(output),
            ("sum", _) => {
                map_rows(job, &input, |key, value, out| out.emit(key, Sum(value))).write(output)
            }
            ("sum-by-number", _) => sum_by_number(job, &input).write(output),
            ("sum-in-parts", _) => sum_by_number(job.parts(1000), &input).write(output),
            ("sum-by-pair", _) => job.map(lines(input), sum_by_pair).write(output),
            ("distinct", _) => distinct(job, &input, output),
            ("secondary-sort", _) => {
                map_rows(job, &input, |key, value, out| out.emit(key, Sorted(value)))
                    .reduce(|key, values, out| out.emit(key, values))
                    .write(output)
            }
            ("top", _) => {
                map_rows(job, &input, |key, value, out| out.emit(key, Sorted(Reverse(value))))
                    .reduce(|key, values, out| out.emit(key, list(values.take(3))))
                    .write(output)
            }
            ("join", _) => join(job, &input, output),
            ("filter", _) => filter(job, &input, output),
            ("pagerank", _) => pagerank(flow, job, &input, output),
            _ => return Err("there is no such job".into()),
        };
        Ok(())
    })
}
