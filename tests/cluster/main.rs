//! Black-box tests of the built `becalm` with real Helm 3, Helm 4 and Kubernetes. Only the node and Skaffold are
//! simulated. `scripts/test` runs them all, and `cargo test --test cluster NAME` runs some.

mod admission;
mod adoption;
mod bad_input;
mod blocks;
mod check;
mod connections;
mod console;
mod drop_in;
mod exec;
mod faults;
mod filter;
mod generations;
mod gitops;
mod handover;
mod helm_flags;
mod helm_versions;
mod holding;
mod kustomize;
mod leave;
#[path = "../docs/markdown.rs"]
mod markdown;
mod messages;
mod oracle;
mod ownership;
mod plain_helm;
mod plan;
mod plugin;
mod prune;
mod readme;
mod remedies;
mod replay;
mod rights;
mod rivals;
mod secrecy;
mod setup;
mod skaffold;
mod sources;
mod support;
mod tutorial;
mod variants;
mod variants_targets;
mod verdicts;
mod versions;
