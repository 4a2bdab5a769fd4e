//! shared_mock
