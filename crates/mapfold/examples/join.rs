//! Each user's name, total and three latest items: `join USERS ORDERS OUT`.
//!
//! Users are lines like `u1,Ada`, and orders lines like `u1,tea,350,1700000000`. The jobs `spent`
//! and `latest` run side by side.

use std::cmp::Reverse;

use mapfold::prelude::*;

#[derive(Data)]
struct Order<'a> {
    item: &'a str,
    cents: i64,
    at: u64,
}

fn main() -> std::process::ExitCode {
    mapfold::main(|flow| {
        let users = lines(flow.arg("users"));
        let orders = flow
            .job("orders")
            .map_only(lines(flow.arg("orders")), |line, out| {
                let [user, item, cents, at] = line.columns(',')?;
                out.emit(user, Order { item, cents: integer(cents)?, at: integer(at)? });
                Ok(())
            })
            .dataset();

        let spent = flow
            .job("spent")
            .map(orders, |(user, order), out| out.emit(user, Sum(order.cents)))
            .join(users, |line, out| {
                let (user, name) = line.cut(',')?;
                out.emit(user, name);
                Ok(())
            })
            .reduce(|user, mut total, mut names, out| {
                let name = names.next().ok_or("an order names an unknown user")?;
                out.emit(user, (name, total.next().unwrap_or(Sum(0))));
                Ok(())
            })
            .dataset();

        let latest = flow
            .job("latest")
            .map(orders, |(user, order), out| {
                out.emit(user, Sorted((Reverse(order.at), order.item)))
            })
            .reduce(|user, items, out| items.take(3).for_each(|(_, item)| out.emit(user, item)))
            .dataset();

        flow.job("report")
            .columns(["user", "name", "cents", "items"])
            .map(spent, |(user, summary), out| out.emit(user, summary))
            .join(latest, |(user, item), out| out.emit(user, item))
            .reduce(|user, summaries, items, out| {
                summaries.for_each(|(name, total)| out.emit(user, (name, total, items.clone())))
            })
            .write(flow.arg("output"));
    })
}
