//! docs/tutorial.md, run as it stands there.
