from contextlib import suppress

# torch's triton crashes on import once Mesa has loaded its own LLVM. Only the tests have both in
# one process.
with suppress(ImportError):
    import triton  # noqa: F401
