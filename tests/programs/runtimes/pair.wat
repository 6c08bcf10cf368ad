;; Every other level of the recursion has no name. With the two imports, that is function 3.
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))
  (import "wasi_snapshot_preview1" "sched_yield" (func (result i32)))
  (memory (export "memory") 1)
  (func $_ZN4demo3fib17h0123456789abcdefE (export "fib") (param $n i32) (result i32)
    (if (result i32) (i32.lt_u (local.get $n) (i32.const 2))
      (then (local.get $n))
      (else (i32.add (call 3 (i32.sub (local.get $n) (i32.const 1)))
                     (call 3 (i32.sub (local.get $n) (i32.const 2)))))))
  (func (param i32) (result i32)
    (i32.xor (call 2 (local.get 0)) (i32.load (i32.const 0))))
  (func $start (export "_start") (export "wizer-initialize")
    (i32.store (i32.const 8) (call 2 (i32.const 36)))))
