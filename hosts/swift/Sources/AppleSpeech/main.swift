import Foundation
import SpeechHelper

serve(AppleRecognizer())
RunLoop.main.run()
