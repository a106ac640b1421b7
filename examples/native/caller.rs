// caller.c in Rust, with no crate:
//
//   rustc --edition 2021 caller.rs -L PREFIX/lib -C link-arg=-Wl,-rpath,PREFIX/lib
//   ./caller ./libcorridor.so
use std::ffi::{CStr, CString};
use std::mem::{size_of, zeroed};
use std::os::raw::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::slice::from_raw_parts;

const ENVS: usize = 4;
const VALUE_INT: i32 = 2;
const INT32: i32 = 3;
const NO_AUTORESET: i32 = 2;

type Handle = *mut c_void;

#[repr(C)]
struct Value {
    size: usize,
    kind: i32,
    dtype: i32,
    key: *const c_char,
    integer: i64,
    number: f64,
    data: *const c_void,
    count: usize,
    rank: u32,
    shape: *const i64,
    first: *const Value,
    next: *const Value,
}

#[repr(C)]
struct ResetRequest {
    size: usize,
    seed: *const u64,
    seeds: *const u64,
    seed_count: usize,
    options: *const Value,
}

#[repr(C)]
struct Actions {
    size: usize,
    data: *const c_void,
    count: usize,
    dtype: i32,
}

#[repr(C)]
struct Batch {
    size: usize,
    count: u32,
    env_ids: *const u32,
    observations: *mut c_void,
    rewards: *mut f64,
    terminated: *mut u8,
    truncated: *mut u8,
    internal: [*mut c_void; 2],
}

impl Drop for Batch {
    fn drop(&mut self) {
        unsafe { ringstep_batch_release(self) }
    }
}

#[link(name = "ringstep")]
extern "C" {
    fn ringstep_error_message() -> *const c_char;
    fn ringstep_pool_open(
        name: *const c_char,
        num_envs: u32,
        options: *const c_void,
        pool: *mut Handle,
    ) -> c_int;
    fn ringstep_pool_set(
        pool: Handle,
        name: *const c_char,
        value: *const Value,
        envs: *const u32,
        env_count: usize,
    ) -> c_int;
    fn ringstep_pool_free(pool: Handle);
    fn ringstep_vector_new(pool: Handle, autoreset: i32, vector: *mut Handle) -> c_int;
    fn ringstep_vector_reset(
        vector: Handle,
        request: *const ResetRequest,
        mask: *const u8,
        mask_count: usize,
        batch: *mut Batch,
    ) -> c_int;
    fn ringstep_vector_step(
        vector: Handle,
        actions: *const Actions,
        tensors: usize,
        batch: *mut Batch,
    ) -> c_int;
    fn ringstep_vector_free(vector: Handle);
    fn ringstep_batch_release(batch: *mut Batch);
}

fn check(status: c_int) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(ringstep_error_message()) }.to_string_lossy().into()),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let plugin = CString::new(std::env::args().nth(1).ok_or("give the plug-in's path")?)?;
    let name = CString::new("length")?;
    let (mut pool, mut envs) = (null_mut(), null_mut());
    let mut returns = [0.0; ENVS];
    // Zeros are valid in each of these structs, and all that they point to outlives the calls.
    unsafe {
        let length = Value { size: size_of::<Value>(), kind: VALUE_INT, integer: 5, ..zeroed() };
        check(ringstep_pool_open(plugin.as_ptr(), ENVS as u32, null(), &mut pool))?;
        check(ringstep_pool_set(pool, name.as_ptr(), &length, null(), 0))?;
        check(ringstep_vector_new(pool, NO_AUTORESET, &mut envs))?;

        let mut batch: Batch = zeroed();
        batch.size = size_of::<Batch>();
        let request = ResetRequest { size: size_of::<ResetRequest>(), seed: &0, ..zeroed() };
        check(ringstep_vector_reset(envs, &request, null(), 0, &mut batch))?;

        let moves = [1i32; ENVS];
        let data = moves.as_ptr().cast();
        let actions = Actions { size: size_of::<Actions>(), data, count: ENVS, dtype: INT32 };
        while from_raw_parts(batch.terminated, ENVS).contains(&0) {
            check(ringstep_vector_step(envs, &actions, 1, &mut batch))?;
            for (total, reward) in returns.iter_mut().zip(from_raw_parts(batch.rewards, ENVS)) {
                *total += reward;
            }
        }
        ringstep_vector_free(envs);
        ringstep_pool_free(pool);
    }
    println!("returns: {}", returns.map(|total| total.to_string()).join(" "));
    Ok(())
}
