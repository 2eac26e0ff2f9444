//! The results of scenarios, for CI and for people.

mod baseline;
mod page;

pub use baseline::Baseline;
use maud::{PreEscaped, html as markup};
pub use page::html;
use uniflow_value::printable;

use crate::{Trial, Verdict};

/// The trials as JUnit XML. One that was not run is an error, so that no CI shows it as green.
pub fn junit(trials: &[Trial]) -> String {
    let count = |is: fn(&Verdict) -> bool| trials.iter().filter(|trial| is(&trial.verdict)).count();
    let failures = count(|verdict| matches!(verdict, Verdict::Failed(_)));
    let errors = count(|verdict| matches!(verdict, Verdict::NotRun(_)));
    let seconds = |trials: &[Trial]| {
        format!(
            "{:.3}",
            trials
                .iter()
                .map(|trial| trial.took.as_secs_f64())
                .sum::<f64>()
        )
    };
    let document = markup! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name="uniflow" tests=(trials.len()) failures=(failures) errors=(errors) time=(seconds(trials)) {
                @for trial in trials {
                    testcase name=(printable(&trial.name)) classname={ "uniflow." (trial.mode) } file=(printable(&trial.file))
                        time=(seconds(std::slice::from_ref(trial))) {
                        @match &trial.verdict {
                            Verdict::Passed => {}
                            Verdict::Failed(failure) => {
                                failure message={ "expected " (printable(&failure.expected)) "; seen " (printable(&failure.seen)) } {
                                    (failure.to_string())
                                }
                            }
                            Verdict::NotRun(reasons) => {
                                error type="not run" message=(printable(&reasons.join("; "))) {}
                            }
                        }
                    }
                }
            }
        }
        "\n"
    };
    document.into_string()
}
