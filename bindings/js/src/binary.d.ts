/** The C of ../core and lib/, compiled to WebAssembly, in base64. The Makefile supplies it. */
export const CORE_BASE64: string;
