//! Whether the pods that a deploy asks for will run. The server accepts many a workload whose pods it then refuses.
//!
//! | Question | File |
//! |---|---|
//! | Will the server let the pod be made? | `admission.rs` |
//! | Will it wait in vain for a Secret, an account or a volume? | `needs.rs` |
//! | Is an old pod in the way of its StatefulSet? | `stuck.rs` |

pub mod admission;
pub mod needs;
pub mod stuck;
