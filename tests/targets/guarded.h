#pragma once

void run_guarded(int rounds);
