#include "program.h"

int main(int count, char** words) { return mipgrad::cli::run_program({words + 1, words + count}); }
