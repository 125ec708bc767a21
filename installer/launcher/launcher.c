/* Runs Python inside this process, so that Windows shows the app's own name and icon, applies its manifest, and sends
 * Ctrl+C straight to it. One of these is defined:
 *   WINDOW   `python -I -m workbench`, with no console
 *   COMMAND  the same, from the folder that goes on the PATH
 *   PYTHON   python.exe itself, for the workers */

#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST_PATH 32768

#if defined WINDOW
#define RUNTIME L"\\..\\runtime"
#elif defined COMMAND
#define RUNTIME L"\\..\\..\\runtime"
#else
#define RUNTIME L"\\.."
#endif

static wchar_t runtime[LONGEST_PATH], path[LONGEST_PATH];

static int fail(void) {
    const char *message = "NPU Workbench cannot load its runtime folder. Install it again, or extract the whole zip.";
#ifdef WINDOW
    MessageBoxA(NULL, message, "NPU Workbench", MB_ICONERROR);
#else
    fprintf(stderr, "%s\n", message);
#endif
    return 1;
}

static wchar_t *in_runtime(const wchar_t *name) {
    return wcscat(wcscat(wcscpy(path, runtime), L"\\"), name);
}

int wmain(int argc, wchar_t **argv) {
    GetModuleFileNameW(NULL, path, LONGEST_PATH - MAX_PATH);
    GetFullPathNameW(wcscat(path, RUNTIME), LONGEST_PATH - MAX_PATH, runtime, NULL);

    /* Extension modules must find Microsoft's C++ runtime there. */
    AddDllDirectory(runtime);
    HMODULE python = LoadLibraryExW(in_runtime(L"" PYTHON_LIBRARY), NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    int (*python_main)(int, wchar_t **) = python ? (void *)GetProcAddress(python, "Py_Main") : NULL;
    if (!python_main)
        return fail();

#ifdef PYTHON
    return python_main(argc, argv);
#else
    wchar_t **arguments = calloc(argc + 4, sizeof *arguments);
    if (!arguments)
        return fail();
    arguments[0] = in_runtime(L"python.exe");
    arguments[1] = L"-I";
    arguments[2] = L"-m";
    arguments[3] = L"workbench";
    for (int i = 1; i < argc; i++)
        arguments[i + 3] = argv[i];
    /* A virtual environment's launcher sets sys.executable in the same way. The app starts its workers with it. */
    SetEnvironmentVariableW(L"__PYVENV_LAUNCHER__", arguments[0]);
    return python_main(argc + 3, arguments);
#endif
}
