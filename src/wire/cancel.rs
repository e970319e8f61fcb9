//! The keys with which clients cancel their statements. A CancelRequest comes on a new connection that has not logged
//! in, so the secret in it is all that shows whose it is.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

/// The secret of each connected client, by its executor's pid.
#[derive(Clone, Default)]
pub struct CancelKeys(Arc<Mutex<HashMap<i32, i32>>>);

/// It is valid until it is dropped.
pub struct CancelKey {
    keys: CancelKeys,
    pid: i32,
    pub secret: i32,
}

impl CancelKeys {
    pub fn issue(&self, pid: i32) -> CancelKey {
        let secret = rand::random();
        self.0.lock().insert(pid, secret);
        CancelKey { keys: self.clone(), pid, secret }
    }

    pub fn is_valid(&self, pid: i32, secret: i32) -> bool {
        self.0.lock().get(&pid) == Some(&secret)
    }
}

impl Drop for CancelKey {
    fn drop(&mut self) {
        self.keys.0.lock().remove(&self.pid);
    }
}
