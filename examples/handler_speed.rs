//! Runs one variant of `benches/handlers/speed.toml`, and prints how many messages it processed.
//! `benches/handlers/run.sh` times it. The variant `madsim` is `steps` with a hosted service.

use std::time::Duration;

use brokerlab::{Call, Error, Failure, Metric, Scenario};

const SCENARIO: &str = "benches/handlers/speed.toml";
const LEAST: Duration = Duration::from_millis(10);
const MOST: Duration = Duration::from_millis(50);

/// Does what the variant with steps does.
fn write(call: &Call) -> Result<(), Failure> {
    for order in call.messages() {
        call.work_between(LEAST, MOST)?;
        call.sink("db").effect_of(order).write()?;
    }
    Ok(())
}

fn insert(call: &Call) -> Result<(), Failure> {
    for order in call.messages() {
        call.work_between(LEAST, MOST)?;
        call.sink("db").effect_of(order).insert(&order.name(), true)?;
    }
    Ok(())
}

/// The variant with steps, with an async service in their place. A lab runs one seed.
#[cfg(madsim)]
fn processed_under_madsim() -> f64 {
    use brokerlab::hosted::{self, Context, Lab};
    use madsim::rand::Rng;

    async fn slot(context: Context) -> Result<(), hosted::Error> {
        let (mut receiver, db) = (context.service_bus_receiver()?, context.sink("db")?);
        loop {
            for order in receiver.receive_messages(1).await? {
                let work = madsim::rand::thread_rng().gen_range(LEAST..MOST);
                madsim::time::sleep(work).await;
                db.write(&order).await?;
                receiver.complete_message(&order).await?;
            }
        }
    }

    let lab = Lab::load(SCENARIO).variant("steps").host("writer", async |context: Context| {
        // As many at once as the scenario's `concurrency`.
        for _ in 1..4 {
            madsim::task::spawn(slot(context.clone()));
        }
        slot(context).await
    });
    let outcome =
        madsim::runtime::Runtime::new().block_on(lab.run()).expect("the scenario fits the service");
    outcome.assert_expectations();
    outcome.metric(Metric::Processed).unwrap_or_default()
}

fn main() -> Result<(), Error> {
    let variant = std::env::args().nth(1).unwrap_or_else(|| "rust-write".into());
    #[cfg(madsim)]
    if variant == "madsim" {
        println!("{}", processed_under_madsim());
        return Ok(());
    }
    let scenario = Scenario::load(SCENARIO).variant(&variant);
    let runs = match variant.as_str() {
        "rust-write" => scenario.handler("writer", write),
        "rust-insert" => scenario.handler("writer", insert),
        "steps" => scenario,
        // From the second seed on, every answer would be remembered.
        _ => scenario.allow_exec().seeds(1),
    }
    .run()?;
    runs.assert_passed();
    println!("{}", runs.values(Metric::Processed).sum::<f64>());
    Ok(())
}
