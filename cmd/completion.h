/*
 * What the scripts in completions/ ask: `bprof --complete WORD...`, with the words after "bprof" up
 * to the cursor. The answer's first line is one of these:
 *
 *   words N     the lines that follow: a word each, perhaps with a tab and a description
 *   files N     a file's name
 *   folders N   a folder's name
 *   command N   another command line, which begins at word N, where "bprof" is word 0
 *
 * In the first three, N characters of the last word stay as they are, such as "--view=".
 */
#pragma once

/* argv[0] stands for the program. Returns the exit status, or exits. */
int complete(int argc, char **argv);
