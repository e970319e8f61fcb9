//! The threads that serve connections.

/// With only one, handing work to another thread costs more than it does with several, and the engine avoids it.
pub fn has_one_serving_thread() -> bool {
    tokio::runtime::Handle::current().metrics().num_workers() == 1
}
