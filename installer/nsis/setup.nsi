; A per-user installer. packing.py defines BUNDLE, ICON, OUTPUT, VERSION, VERSION_NUMBERS and COMPRESS.
; Switches: /S (silent), /ADDTOPATH, and last /D=FOLDER. Exit codes: 3 running, 4 unusable folder, 5 unfit Windows.

; Debian's NSIS can make a 64-bit installer, which 64-bit Wine needs. NSIS for Windows makes only 32-bit ones.
!if /FileExists "${NSISDIR}\Stubs\lzma-amd64-unicode"
  Target amd64-unicode
!else
  Target x86-unicode
!endif
!if ${COMPRESS} = 1
  SetCompressor /SOLID lzma
  SetCompressorDictSize 64
!else
  SetCompress off
!endif

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include Sections.nsh
!include WinVer.nsh

!define PRODUCT "NPU Workbench"
!define WINDOW "$INSTDIR\${PRODUCT}.exe"
!define FILE_TYPE "NPUWorkbench.onnx"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\NPUWorkbench"

Name "${PRODUCT}"
OutFile "${OUTPUT}"
BrandingText "${PRODUCT} ${VERSION}"
RequestExecutionLevel user
ManifestDPIAware true
AllowSkipFiles off
InstallDir "$LOCALAPPDATA\Programs\${PRODUCT}"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" "InstallLocation"

VIProductVersion "${VERSION_NUMBERS}"
VIAddVersionKey "ProductName" "${PRODUCT}"
VIAddVersionKey "FileDescription" "${PRODUCT} installer"
VIAddVersionKey "FileVersion" "${VERSION}"
VIAddVersionKey "LegalCopyright" "MIT licence; each component has its own"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_COMPONENTSPAGE_NODESC
!define MUI_COMPONENTSPAGE_TEXT_TOP "${PRODUCT} is installed for you alone. It includes software from Qualcomm, \
  Intel, Microsoft, The Qt Company and others under their own terms, which About shows."
!define MUI_FINISHPAGE_RUN "${WINDOW}"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "${PRODUCT} will be removed. Your models, compiled outputs and settings stay."
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse code message
  MessageBox MB_ICONSTOP "${message}" /SD IDOK
  SetErrorLevel ${code}
  Abort
!macroend

; The window, the command line and the workers all load this library, and a loaded one cannot be opened for writing.
!macro WaitUntilClosed
  ${DoWhile} ${FileExists} "$INSTDIR\runtime\python3.dll"
    ClearErrors
    FileOpen $0 "$INSTDIR\runtime\python3.dll" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL "${PRODUCT} is running. Close it, then retry." /SD IDCANCEL IDRETRY`
      SetErrorLevel 3
      Abort "${PRODUCT} is running."
    ${EndIf}
  ${Loop}
!macroend

!macro EditPath verb
  nsExec::ExecToLog '"$INSTDIR\runtime\python.exe" -I "$INSTDIR\runtime\user_path.py" ${verb} "$INSTDIR\bin"'
  Pop $0
  ${If} $0 != 0
    MessageBox MB_ICONEXCLAMATION "Your PATH could not be changed. To do it yourself, ${verb} $INSTDIR\bin." /SD IDOK
  ${EndIf}
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=1000
!macroend

!macro AnnounceFileTypes
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section "${PRODUCT}" Application
  SectionIn RO
  ; The runtime folder is replaced whole, so it must be ours.
  ${If} ${FileExists} "$INSTDIR\runtime"
  ${AndIfNot} ${FileExists} "${WINDOW}"
    !insertmacro Refuse 4 "$INSTDIR holds another program's runtime folder. Choose another folder."
  ${EndIf}
  !insertmacro WaitUntilClosed
  SetOutPath "$INSTDIR"
  ClearErrors
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  ${If} ${Errors}
    !insertmacro Refuse 4 "Cannot write to $INSTDIR. Choose a folder of your own."
  ${EndIf}
  File "${BUNDLE}\${PRODUCT}.exe"
  RMDir /r "$INSTDIR\runtime"
  SetOutPath "$INSTDIR\bin"
  File "${BUNDLE}\bin\workbench.exe"
  SetOutPath "$INSTDIR\runtime"
  File /r "${BUNDLE}\runtime\*"

  SetOutPath "$DOCUMENTS"  ; where the shortcut starts
  CreateShortcut "$SMPROGRAMS\${PRODUCT}.lnk" "${WINDOW}"

  ; Offered under "Open with". The user's default program for .onnx is left alone.
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}" "" "ONNX model"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\DefaultIcon" "" "${WINDOW},0"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\shell\open\command" "" '"${WINDOW}" "%1"'
  WriteRegStr HKCU "Software\Classes\.onnx\OpenWithProgids" "${FILE_TYPE}" ""
  !insertmacro AnnounceFileTypes

  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayName" "${PRODUCT}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayIcon" "${WINDOW},0"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "UninstallString" '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${UNINSTALL_KEY}" "QuietUninstallString" '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoModify" 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoRepair" 1
  SectionGetSize ${Application} $0
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "EstimatedSize" $0
SectionEnd

Section /o "Add the workbench command to my PATH" OnPath
  !insertmacro EditPath add
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "OnPath" 1
SectionEnd

Section
  ReadRegDWORD $0 HKCU "${UNINSTALL_KEY}" "OnPath"
  ${If} $0 = 1
  ${AndIfNot} ${SectionIsSelected} ${OnPath}
    !insertmacro EditPath remove
    DeleteRegValue HKCU "${UNINSTALL_KEY}" "OnPath"
  ${EndIf}
SectionEnd

Function .onInit
  ${IfNot} ${AtLeastWin10}
    !insertmacro Refuse 5 "${PRODUCT} needs Windows 10 or 11."
  ${EndIf}
  ReadRegDWORD $2 HKCU "${UNINSTALL_KEY}" "OnPath"
  ${GetParameters} $0
  ClearErrors
  ${GetOptions} $0 "/ADDTOPATH" $1
  ${IfNot} ${Errors}
  ${OrIf} $2 = 1
    !insertmacro SelectSection ${OnPath}
  ${EndIf}
FunctionEnd

; Removes only what the installer wrote: models that were saved beside the program stay, and so does their folder.
Section Uninstall
  ${IfNot} ${FileExists} "${WINDOW}"
  ${AndIf} ${FileExists} "$INSTDIR\runtime"
    !insertmacro Refuse 4 "${PRODUCT} is not installed in $INSTDIR."
  ${EndIf}
  !insertmacro WaitUntilClosed
  ReadRegDWORD $0 HKCU "${UNINSTALL_KEY}" "OnPath"
  ${If} $0 = 1
    !insertmacro EditPath remove
  ${EndIf}
  Delete "$SMPROGRAMS\${PRODUCT}.lnk"
  DeleteRegKey HKCU "Software\Classes\${FILE_TYPE}"
  DeleteRegValue HKCU "Software\Classes\.onnx\OpenWithProgids" "${FILE_TYPE}"
  !insertmacro AnnounceFileTypes
  DeleteRegKey HKCU "${UNINSTALL_KEY}"

  RMDir /r "$INSTDIR\runtime"
  Delete "$INSTDIR\bin\workbench.exe"
  RMDir "$INSTDIR\bin"
  Delete "${WINDOW}"
  Delete "$INSTDIR\Uninstall.exe"
  RMDir "$INSTDIR"
SectionEnd
