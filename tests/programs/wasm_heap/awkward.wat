;; An allocator that nests through a table, throws, traps, and frees in realloc(block, 0).
(module
  (import "env" "out_of_memory" (func $out_of_memory))
  (type $allocate (func (param i32) (result i32)))
  (memory (export "memory") 1)
  (global $next (mut i32) (i32.const 16))
  (table 1 funcref)
  (elem (i32.const 0) $malloc)
  (tag $failure)

  ;; Some sizes go wrong. The memory is never touched, so addresses may lie far beyond it.
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (if (i32.eq (local.get $size) (i32.const 901)) (then (call $out_of_memory)))
    (if (i32.eq (local.get $size) (i32.const 902)) (then unreachable))
    (if (i32.eq (local.get $size) (i32.const 903)) (then (throw $failure)))
    (if (i32.eq (local.get $size) (i32.const 904)) (then (return (i32.const 0))))
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (i32.add (local.get $size) (i32.const 8)))))

  (func $free (export "free") (param i32))

  (func $helper (param $size i32) (result i32)
    (call_indirect (type $allocate) (local.get $size) (i32.const 0)))

  ;; It keeps a header, so the inner block is not the outer one.
  (func $calloc (export "calloc") (param i32 i32) (result i32)
    (i32.add (call $helper (i32.add (i32.mul (local.get 0) (local.get 1)) (i32.const 16)))
             (i32.const 16)))

  (func $realloc (export "realloc") (param $block i32) (param $size i32) (result i32)
    (local $new i32)
    (if (local.get $size) (then
      (local.set $new (call $helper (local.get $size)))
      (if (i32.eqz (local.get $new)) (then (return (i32.const 0))))))
    (call $free (local.get $block))
    (local.get $new))

  (func $aligned_alloc (export "aligned_alloc") (param i32 i32) (result i32)
    (return_call $malloc (local.get 1)))

  (func $catcher (export "catcher") (result i32)
    (try (do (drop (call $realloc (i32.const 0) (i32.const 903)))) (catch $failure))
    (call $malloc (i32.const 11)))

  (func $begin (drop (call $malloc (i32.const 7))))
  (start $begin))
